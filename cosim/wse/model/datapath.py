"""What a tensor operation computes. It means its elements one at a time, in order."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from waferlab.cosim.riscv import float_arrays
from waferlab.cosim.riscv.floats import arithmetic
from waferlab.cosim.wse.model.operands import Destination, InMemory, Scalar, Source
from waferlab.firmware.wse.instructions import Function, TensorOperation

ARRAY_THRESHOLD = 24  # below this many elements, numpy's overhead outweighs its speed

# (multiply-add, format, src0, src1, rs1) -> result. The same formula serves integers and arrays.
_FORMULAS: dict[Function, Callable[..., Any]] = {
    Function.MOVE: lambda fused, fmt, a, b, scalar: b,
    Function.ADD: lambda fused, fmt, a, b, scalar: fused(b, fmt.one, a),
    Function.SUBTRACT: lambda fused, fmt, a, b, scalar: fused(b, fmt.sign | fmt.one, a),
    Function.MULTIPLY: lambda fused, fmt, a, b, scalar: fused(a, b, fmt.sign),
    Function.MULTIPLY_ADD: lambda fused, fmt, a, b, scalar: fused(b, scalar, a),
}


class Computation:
    """An operation bound to its operands."""

    def __init__(
        self, operation: TensorOperation, dest: Destination, src0: Source, src1: Source, scalar: int
    ) -> None:
        self.operation, self.dest, self.src0, self.src1 = operation, dest, src0, src1
        self._scalar = scalar
        self._formula = _FORMULAS[operation.function]
        self._fused = arithmetic(operation.format).multiply_add

    def run(self, count: int) -> list[int]:
        """Do the next `count` elements, and return their results."""
        dest, src0, src1, fmt = self.dest, self.src0, self.src1, self.operation.format
        if (
            count >= ARRAY_THRESHOLD
            and isinstance(dest, InMemory)
            and isinstance(src0, Scalar | InMemory)
            and isinstance(src1, Scalar | InMemory)
            and not _feeds_itself(dest, (src0, src1), count)
        ):
            return self._run_as_arrays(dest, (src0, src1), count)
        results = []
        for _ in range(count):
            result = self._formula(self._fused, fmt, src0.read(), src1.read(), self._scalar)
            dest.write(result)
            results.append(result)
        return results

    def _run_as_arrays(
        self, dest: InMemory, sources: tuple[Scalar | InMemory, ...], count: int
    ) -> list[int]:
        a, b = (
            each.value if isinstance(each, Scalar) else each.read_array(count) for each in sources
        )
        fmt = self.operation.format
        computed = self._formula(partial(float_arrays.multiply_add, fmt), fmt, a, b, self._scalar)
        results = np.broadcast_to(np.asarray(computed, np.uint32), count)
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
