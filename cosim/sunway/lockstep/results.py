"""The scoreboard: the registers that a core has yet to write, and what each may get."""

from itertools import product
from typing import NamedTuple

from waferlab.cosim.sunway.lockstep.accesses import Made
from waferlab.cosim.sunway.lockstep.follower import Follower
from waferlab.cosim.sunway.lockstep.usage import Register
from waferlab.cosim.sunway.lockstep.verdicts import Origin, Wrong, expect
from waferlab.cosim.sunway.model.hart import MASK
from waferlab.firmware.sunway.cores import File
from waferlab.firmware.sunway.memory_map import WORD_BYTES


class Owed(NamedTuple):
    """Without `before`, the model's register already has the value."""

    origin: Origin
    before: Follower | None
    made: list[Made]


def _file(core: Follower, register: Register) -> list[int]:
    return (core.x, core.f, core.v)[register.file]


class Results:
    def __init__(self, core: Follower) -> None:
        self._core = core
        self.owed: dict[Register, Owed] = {}
        self._reserving: Made | None = None  # the last `lr`

    def retired(self, name: str, result: Register | None) -> None:
        """The pc is still that of the instruction."""
        core = self._core
        if name.startswith("lr."):
            self._end_reserving()
            self._reserving = core.made[0]
        if result:
            self.owed[result] = Owed(core.here, core.before, core.made)
        elif core.before and core.made[0] is not self._reserving:
            core.cache.end(core.made[0])
        core.made, core.before = [], None

    def before_sc(self) -> None:
        """An `lr` to x0 shows what it read only in what the `sc` compares with."""
        core, made = self._core, self._reserving
        if made and core.reservation and core.offered:
            self._end_reserving()
            address, size, _ = core.reservation
            most = (1 << 8 * size) - 1
            values = [word >> 8 * (address % WORD_BYTES) & most for word in made.words]
            if not values:
                raise Wrong("an `sc` makes its access", "once `lr` has been served", "sooner")
            shown = core.offered.data >> 64 & most
            core.reservation = address, size, shown if shown in values else values[-1]

    def _end_reserving(self) -> None:
        made = self._reserving
        if made and not any(made in each.made for each in self.owed.values()):
            self._core.cache.end(made)

    def written(self, register: Register, value: int) -> None:
        if register not in self.owed:
            raise Wrong("a register is written", "one that is owed a result", register)
        origin, before, made = self.owed.pop(register)
        registers = _file(self._core, register)
        if register.file != File.VECTOR:
            value &= MASK
        if before:
            registers[register.number] = self._loaded(before, made, register, value)
        if registers[register.number] != value:
            expect(f"the value of {register}", registers[register.number], value, origin)

    def _loaded(self, before: Follower, made: list[Made], register: Register, value: int) -> int:
        """That value if it is one that may be loaded, or else the newest that may."""
        for each in made:
            self._core.cache.end(each)
            if not each.words:
                what = f"{register} is written"
                raise Wrong(what, "once the controller has served it", "sooner", each.origin)
        before.made = made
        for words in product(*(each.words for each in made)):
            twin = before.twin(words)
            twin.attempt()
            loaded = _file(twin, register)[register.number]
            if loaded == value:
                for each, word in zip(made, words, strict=True):
                    each.words = [word]
                break
        return loaded
