"""Counting the work in a column's commands."""

from collections.abc import Iterator
from contextlib import contextmanager

from waferlab.firmware.grid import MAX_MESH_SIDE
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS
from waferlab.firmware.wse.streaming.commands import Column, Walk, dimensions
from waferlab.firmware.wse.streaming.firmware import Sink, Source

COMMAND_CYCLES = 10  # of an average command, with the reading of its words
LATENCY = 4  # cycles until a beat's result can be used
_OPERATIONS = {each.name: each for each in TENSOR_OPERATIONS}


class Tally(Column):
    """A column that counts what its first PE does."""

    def __init__(self, arch: Arch) -> None:
        super().__init__(arch)
        self.commands = 0
        self.beats = 0.0
        self._obeyed = True

    @property
    def cycles(self) -> float:
        """Roughly."""
        return COMMAND_CYCLES * self.commands + self.beats

    def terms(self, step: str) -> dict[str, float]:
        counts = {"commands": self.commands, "words": len(self.words()), "beats": self.beats}
        return {f"{step}_{name}": count for name, count in counts.items()}

    def command(self, name: str, *fields: int) -> None:
        self.commands += self._obeyed
        super().command(name, *fields)

    @contextmanager
    def rows(self, first: int, count: int = 1, period: int = MAX_MESH_SIDE) -> Iterator[None]:
        with super().rows(first, count, period):
            self._obeyed = first == 0
            yield
            self._obeyed = True

    def transfer(
        self, operation: str, dest: Walk | Sink, *sources: Walk | Source, count: int = 0
    ) -> None:
        self.beats += self._obeyed * (count or beats(self.arch, operation, dest, *sources))
        super().transfer(operation, dest, *sources, count=count)

    def tee(self, start: int, words: int, source: Source | None, sink: Sink | None) -> None:
        self.beats += self._obeyed * 2 * words * bool(source and sink)
        super().tee(start, words, source, sink)


def beats(arch: Arch, operation: str, dest: Walk | Sink, *sources: Walk | Source) -> float:
    """The cycles of a tensor instruction that meets no bank conflict, and waits for no link."""
    walks = [each for each in (dest, *sources) if isinstance(each, Walk)]
    if len(walks) <= len(sources):
        return walks[0].size
    (run, stride), *others = (dimensions(each)[0] for each in walks)
    whole = stride == 1 and all(step in (0, 1) for _, step in others)
    width = _OPERATIONS[operation].width(arch) if whole else 1
    run = min(run, *(size for size, _ in others))
    total = walks[0].size / run * -(-run // width)
    if walks[0].strides[0] == 0:  # each turn adds to the results of the last
        return max(total, LATENCY * walks[0].shape[0])
    return total
