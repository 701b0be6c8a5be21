"""What a tensor instruction computes. It means its elements one at a time, in order."""

from dataclasses import dataclass

import numpy as np

from waferlab.cosim.wse.model.fabric_operands import FabricIn, FabricOut
from waferlab.cosim.wse.model.fifos import InFifo
from waferlab.cosim.wse.model.functions import compute, compute_array
from waferlab.cosim.wse.model.operands import InMemory, Scalar
from waferlab.firmware.floats import FloatFormat
from waferlab.firmware.wse.operations import Function, TensorOperation

ARRAY_THRESHOLD = 24  # below this many elements, numpy's overhead outweighs its speed

Source = Scalar | InMemory | InFifo | FabricIn
Destination = InMemory | InFifo | FabricOut


@dataclass(slots=True)
class Computation:
    """An operation bound to its operands."""

    operation: TensorOperation
    half: FloatFormat
    dest: Destination
    src0: Source
    src1: Source
    scalar: int  # the factor, or the carry
    zeroed: InMemory | None  # the source that is cleared as it is read

    def run(self, count: int) -> list[int]:
        """Do the next `count` elements, which every operand's `limit` allows, and return them."""
        operation, dest, src0, src1 = self.operation, self.dest, self.src0, self.src1
        carries, zeroed = operation.function is Function.ADD_WITH_CARRY, self.zeroed
        if (
            count >= ARRAY_THRESHOLD
            and not carries
            and isinstance(dest, InMemory)
            and isinstance(src0, Scalar | InMemory)
            and isinstance(src1, Scalar | InMemory)
            and not _feeds_itself(dest, (src0, src1), count)
        ):
            return self._run_as_arrays(dest, (src0, src1), count)
        results = []
        for _ in range(count):
            cleared = zeroed.address if zeroed else 0
            result = compute(operation, self.half, src0.read(), src1.read(), self.scalar)
            if carries:
                self.scalar, result = divmod(result, 1 << 16)
            if zeroed:
                zeroed.memory.write(cleared, zeroed.size, 0)
            dest.write(result)
            results.append(result)
        return results

    def _run_as_arrays(
        self, dest: InMemory, sources: tuple[Scalar | InMemory, ...], count: int
    ) -> list[int]:
        a, b = (
            each.value if isinstance(each, Scalar) else each.read_array(count) for each in sources
        )
        results = np.broadcast_to(
            compute_array(self.operation, self.half, a, b, self.scalar), count
        )
        dest.write_array(results)
        return list(results.tolist())


def _feeds_itself(dest: InMemory, sources: tuple[Scalar | InMemory, ...], count: int) -> bool:
    """Whether any of the next `count` elements reads what an earlier one writes."""
    order = np.arange(count, dtype=np.int32)[:, np.newaxis]
    first_writer = np.full(len(dest.memory.halves), count, np.int32)
    np.minimum.at(first_writer, dest.halfwords(count), order)
    return any(
        (first_writer[source.halfwords(count)] < order).any()
        for source in sources
        if isinstance(source, InMemory)
    )
