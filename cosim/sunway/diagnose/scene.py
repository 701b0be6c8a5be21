"""A core group as it stands, for the reports."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from waferlab.cosim.sunway.diagnose import places
from waferlab.cosim.sunway.diagnose.loops import Loop, decoded, endless_loop
from waferlab.cosim.sunway.launched import Launched, Rank
from waferlab.cosim.sunway.state import CoreState
from waferlab.firmware.diagnostics import printable
from waferlab.firmware.sunway.cores import Csr
from waferlab.firmware.sunway.floorplan import MPE, Core
from waferlab.firmware.sunway.memory_map import LDM_BASE, MAIN_BASE


class Scene:
    """Cores go by their numbers. Each state is read when it is first needed."""

    def __init__(self, launched: Launched, rank: Rank) -> None:
        self.launched, self.rank, self.floorplan = launched, rank, rank.floorplan
        self.cpes = range(rank.floorplan.cpes)
        self.ldm = range(LDM_BASE, LDM_BASE + rank.floorplan.arch.ldm_bytes)
        self.main = range(MAIN_BASE, rank.floorplan.arch.memory_bytes)
        self._states: dict[int, CoreState] = {}
        self._loops: dict[int, Loop | None] = {}

    def state(self, number: int) -> CoreState:
        if number not in self._states:
            (self._states[number],) = self.rank.backend.states([self._core(number)]).values()
        return self._states[number]

    @cached_property
    def running(self) -> list[int]:
        return [number for number in self.cpes if self.state(number).running]

    def instruction(self, number: int) -> tuple[str, int]:
        """The name of its next instruction, and the value of that one's rs1."""
        state = self.state(number)
        name, fields = decoded(*self.rank.space(number).unpack("I", state.pc))
        return name, state.registers[fields.get("rs1", 0)]

    def loop(self, number: int) -> Loop | None:
        if number not in self._loops:
            column, row = self.floorplan.place(max(number, 0))
            control: dict[int, int] = {Csr.ID: max(number, 0), Csr.ROW: row, Csr.COLUMN: column}
            if number == MPE:
                control[Csr.RUNNING] = sum(1 << each for each in self.running)
            self._loops[number] = endless_loop(self.rank.space(number), self.state(number), control)
        return self._loops[number]

    def place(self, number: int, pc: int | None = None) -> str:
        return places.place(self.launched, self.rank, self._core(number), self.state(number), pc)

    def callers(self, number: int, pc: int | None = None) -> list[str]:
        return places.callers(self.launched, self.rank.space(number), self.state(number), pc)

    def names(self, numbers: Iterable[int]) -> str:
        return places.names(self.launched, self.rank, sorted(numbers))

    def grouped(self, sayings: Iterable[tuple[int, str]], most: int) -> Iterator[str]:
        """A sentence for each thing that is said of some CPEs."""
        alike: dict[str, list[int]] = {}
        for number, saying in sayings:
            alike.setdefault(saying, []).append(number)
        groups = list(alike.items())
        yield from (f"{self.names(numbers)} {saying}" for saying, numbers in groups[:most])
        if others := sum(len(numbers) for _, numbers in groups[most:]):
            yield f"and {others} more of the CPEs are not listed"

    def memory(self, address: int, number: int | None = None) -> str:
        """What lies there, by its name if it has one. It may be on the stack of that core."""
        for name, symbol in self.launched.executable.symbols.items():
            if 0 <= (offset := address - symbol.address) < symbol.size:
                name = printable(name.rpartition(".")[2] if name[-1].isalpha() else name)
                return f"byte {offset:,} of `{name}`" if offset else f"`{name}`"
        where = " in the LDM" * (address in self.ldm) + " in main memory" * (address in self.main)
        if number is not None and address in self._stack(number):
            return f"a local variable{where}"
        return f"the address {address:#x}{where}"

    def _stack(self, number: int) -> range:
        sp = self.state(number).registers[2]
        if number == MPE:
            return range(sp, self.main.stop)
        return range(sp, self.ldm.stop) if sp in self.ldm else range(0)

    def symbol(self, name: str) -> int:
        """The address, or 0 if the program lacks it."""
        symbol = self.launched.executable.symbols.get(name)
        return symbol.address if symbol else 0

    def _core(self, number: int) -> Core:
        return Core(self.rank.group, number)
