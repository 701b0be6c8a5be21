"""Where a random program keeps things, and the scripts of the cores that are running."""

from itertools import count

from waferlab.firmware.dice import Dice
from waferlab.firmware.sunway.cores import Role
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE, WORD_BYTES
from waferlab.firmware.sunway.random_programs.data import KINDS, TABLE_BYTES
from waferlab.firmware.sunway.random_programs.script import Script

BUSY_BYTES, BUFFER_BYTES, FLAG_BYTES = 512, 2048, 4096


class Stage:
    """Acts add to several scripts at once, so all cores meet them in one order and none deadlocks.

    Cores race freely in the busy regions and the buffers. A flag or a reply word serves only once.
    """

    def __init__(self, dice: Dice, floorplan: Floorplan) -> None:
        self.dice, self.floorplan, self.arch = dice, floorplan, floorplan.arch
        arch = floorplan.arch
        self.ldm = range(LDM_BASE, LDM_BASE + arch.ldm_bytes)
        self.main = range(MAIN_BASE, arch.memory_bytes)
        self.code = range(CODE_BASE, CODE_BASE + arch.code_bytes)
        self.tables = self.code[: TABLE_BYTES * len(KINDS)]
        self.ldm_busy, self.ldm_buffers, self.ldm_flags = self._share_out(self.ldm)
        busy, self.main_buffers, self.main_flags = self._share_out(self.main)
        # These want the same lines of the cache, and there are more of them than it has ways.
        step = max(arch.cache_bytes, 2**14) * (1 if busy[0] == self.main[0] else -1)
        starts = (busy[0] + each * step for each in range(6))
        self.main_busy = [range(start, start + BUSY_BYTES) for start in starts]
        # Long transfers have these to themselves.
        self.ldm_spare = self.ldm[BUFFER_BYTES : len(self.ldm) // 4 + BUFFER_BYTES // 2]
        self.main_spare = self.main[2**23 : len(self.main) // 4]
        self.initial = dice.pick(0, 0, 0xFFFF, 0xFFFF_FFFE, dice.getrandbits(32))  # in each flag
        self.scripts: dict[Core, Script] = {}
        self.unsettled: set[tuple[Core, ...]] = set()  # the buses that may still have messages
        self._flags = {Role.CPE: count(), Role.MPE: count()}

    def _share_out(self, memory: range) -> list[range]:
        """Its first and last bytes are used often, since the checks of addresses lie there."""
        dice, third = self.dice, len(memory) // 3 // 1024 * 1024
        flags = memory[dice.randrange(third, 2 * third - FLAG_BYTES, WORD_BYTES) :][:FLAG_BYTES]
        if dice.chance(0.5):
            return [memory[:BUSY_BYTES], memory[-BUFFER_BYTES:], flags]
        return [memory[-BUSY_BYTES:], memory[:BUFFER_BYTES], flags]

    def ldm_flag(self) -> int:
        return self.ldm_flags[4 * next(self._flags[Role.CPE])]

    def main_flag(self) -> int:
        return self.main_flags[4 * next(self._flags[Role.MPE])]

    def table(self, kind: str, alignment: int) -> int:
        first = TABLE_BYTES * list(KINDS).index(kind)
        return self.place(self.tables[first : first + TABLE_BYTES], WORD_BYTES, alignment)

    def busy(self, script: Script) -> range:
        """Direct accesses are slow, so a CPE makes few."""
        if script.core.role is Role.CPE and self.dice.chance(0.9):
            return self.ldm_busy
        if self.dice.chance(0.2):  # where transfers write
            return self.main_buffers
        return self.dice.pick(self.main_busy[0], self.dice.choice(self.main_busy))

    def place(self, region: range, size: int, alignment: int) -> int:
        starts = region[: len(region) - size + 1 : alignment]
        return self.dice.choice(self.dice.pick(starts[-1:], starts[:5], starts, starts))

    def mpe(self, script: Script) -> Script:
        return self.scripts[Core(script.core.group, MPE)]

    def cpes(self, script: Script) -> list[Script]:
        """Of its group."""
        return [self.scripts[Core(script.core.group, n)] for n in range(self.floorplan.cpes)]

    def line(self, script: Script, along_row: bool) -> list[Script]:
        """The CPEs on one of its buses."""
        cpes = self.cpes(script)
        return [cpes[each] for each in self.floorplan.line(script.core.number, along_row)]
