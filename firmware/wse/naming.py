"""What the user's program calls an address."""

from bisect import bisect_right
from functools import cached_property

from waferlab.firmware.image import Image, SourceLine, Symbol
from waferlab.firmware.wse.labels import EXPORT, TASK
from waferlab.firmware.wse.program import NO_IMAGE, Program

_NO_CODE = Image(b"", 0, 0)


class Names:
    """Of one image."""

    def __init__(self, image: Image) -> None:
        self.image = image

    @cached_property
    def is_csl(self) -> bool:
        return any(name.startswith(EXPORT) for name in self.image.symbols)

    def line(self, pc: int) -> SourceLine | None:
        return self.image.lines.get(pc)

    def at(self, pc: int) -> str:
        """A further line for a message."""
        return f"\n      at {self.line(pc) or f'pc {pc:#06x}'}"

    def at_start(self, entry: int) -> str:
        """As `at`, for a function's first line that is not from one of our libraries."""
        found = self.symbol(entry)
        pcs = range(entry, found[1].address + found[1].size if found else entry, 4)
        own = (pc for pc in pcs if (line := self.line(pc)) and not line.file.startswith("<"))
        return self.at(next(own, entry))

    @property
    def done(self) -> str:
        """What ends a launch."""
        return "unblock_cmd_stream" if self.is_csl else "host.done"

    def function(self, entry: int) -> str:
        found = self.symbol(entry)
        if not found or found[1].address != entry:
            return f"{entry:#06x}"
        return found[0].removeprefix(EXPORT).removeprefix(TASK)

    def within(self, pc: int) -> str:
        """For a message: " in" and the function that holds an instruction, if that is known."""
        found = self.symbol(pc)
        is_inside = found and pc < found[1].address + found[1].size
        return f" in {self.function(found[1].address)}" if found and is_inside else ""

    def symbol(self, address: int) -> tuple[str, Symbol] | None:
        """The last that starts at or before an address. It may end before it too."""
        position = bisect_right(self._ordered, address, key=lambda each: each[1].address)
        return self._ordered[position - 1] if position else None

    def variable(self, address: int) -> tuple[str, Symbol] | None:
        """The data that holds an address."""
        found = self.symbol(address)
        if (
            found
            and self.image.code_end <= found[1].address
            and address - found[1].address < found[1].size
        ):
            return found
        return None

    @cached_property
    def _ordered(self) -> list[tuple[str, Symbol]]:
        """Of those at one address, the largest comes last, and then the user's own name."""
        return sorted(
            self.image.symbols.items(),
            key=lambda each: (each[1].address, each[1].size, not each[0].startswith(EXPORT)),
        )


class ProgramNames:
    """Indexed by a PE's (x, y)."""

    def __init__(self, program: Program) -> None:
        self._index = program.image_index
        self.of_image = {NO_IMAGE: Names(_NO_CODE)} | dict(enumerate(map(Names, program.images)))

    def __getitem__(self, pe: tuple[int, int]) -> Names:
        return self.of_image[int(self._index[pe[1], pe[0]])]
