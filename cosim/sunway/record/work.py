"""The floating-point operations and the DMAs that the cores' instructions start."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from waferlab.cosim.record.trace import Batch, Numbers, brief
from waferlab.cosim.sunway.record.code import Code, Kind, name_of
from waferlab.cosim.sunway.record.rows import MASK, Held, Registers, ones
from waferlab.firmware.sunway.cores import Mode
from waferlab.firmware.sunway.memory_map import CODE_BASE
from waferlab.firmware.sunway.trace import CORE, CPE, WORD_BITS

_NOTABLE = (Kind.SUM | Kind.FUSED | Kind.SETS_LENGTH | Kind.DMA).value
_MODES: dict[int, str] = {Mode.BROADCAST: "broadcast ", Mode.ROW: "row "}


class Retired(NamedTuple):
    """The instructions of a batch that matter here, each core's in order."""

    rows: Numbers
    tiles: Numbers
    cycles: Numbers
    slots: Numbers
    words: Numbers
    kinds: Numbers

    def only(self, kinds: Kind) -> "Retired":
        chosen = np.flatnonzero(self.kinds & kinds.value)
        return Retired(*(each[chosen] for each in self))


def retired(batch: Batch, code: Code) -> Retired:
    pairs = np.stack([batch.field(CORE, each, "valid") for each in ("first", "second")], axis=1)
    rows, seconds = np.divmod(np.flatnonzero(pairs), 2)
    slots = code.slots_of(batch.field(CORE, "first", "pc")[rows] + 4 * seconds)
    kinds = code.kinds(slots)
    chosen = np.flatnonzero(kinds & _NOTABLE)
    rows, slots = rows[chosen], slots[chosen]
    words = code.words[slots].astype(np.int64)
    return Retired(rows, batch.x[rows], batch.cycles[rows], slots, words, kinds[chosen])


class Operations:
    """A fused multiply-add counts as two for each active element, and a sum or product as one."""

    def __init__(self, cores: int, registers: Registers) -> None:
        self._registers, self._asked, self._most = registers, Held(cores), Held(cores)

    def count(self, done: Retired) -> Numbers:
        each = (done.kinds & Kind.SUM.value > 0) + 2 * (done.kinds & Kind.FUSED.value > 0)
        is_vector, elements = done.kinds & Kind.VECTOR.value > 0, self._lengths(done)
        masked = np.flatnonzero(is_vector & (done.words >> 25 & 1 == 0))
        masks = self._registers.read(done.tiles[masked], MASK, done.rows[masked])
        elements[masked] = ones(masks & (1 << elements[masked]) - 1)
        counts: Numbers = each * np.where(is_vector, elements, 1)
        return counts

    def _lengths(self, done: Retired) -> Numbers:
        """The register vl after each instruction."""
        sets, (asked, most) = (
            done.kinds & Kind.SETS_LENGTH.value > 0,
            np.zeros((2, len(done.rows)), np.int64),
        )
        words = done.words[sets]
        rd, rs1, is_immediate = words >> 7 & 31, words >> 15 & 31, words >> 30 == 3
        given = self._registers.read(done.tiles[sets], rs1, done.rows[sets])
        most[sets] = WORD_BITS // 8 >> (words >> 23 & 7) + (-(words >> 20) & 7)  # by SEW and LMUL
        given = np.where(is_immediate, rs1, np.where(rs1, given, WORD_BITS))
        asked[sets] = np.minimum(given, most[sets])
        asks = sets.copy()
        asks[sets] = is_immediate | (rd | rs1 > 0)
        return np.minimum(
            self._asked.after(done.tiles, asked, asks), self._most.after(done.tiles, most, sets)
        )


class Transfers:
    """Each CPE's DMAs in flight."""

    def __init__(self, code: Code, registers: Registers) -> None:
        self._code, self._registers = code, registers
        self._settings: dict[tuple[int, str], int] = defaultdict(int)
        self._flights: dict[int, deque[str]] = defaultdict(deque)

    def follow(self, batch: Batch, cpes: int, done: Retired) -> Iterator[tuple[int, int, str]]:
        """The tile, the cycle, and what is in flight from then on. The MPEs follow the `cpes`."""
        done = done.only(Kind.DMA)
        operands = self._registers.read(done.tiles, done.words >> 15 & 31, done.rows)
        ends = np.flatnonzero(batch.field(CPE, "dma_done") * (batch.x < cpes))
        events = [
            *zip(*(each.tolist() for each in (done.rows, done.slots, operands)), strict=True),
            *((row, -1, 0) for row in ends.tolist()),
        ]
        for row, slot, operand in sorted(events):
            flights = self._flights[tile := int(batch.x[row])]
            if slot < 0:
                flights.popleft()
            elif (name := name_of(int(self._code.words[slot]))) in ("dma.get", "dma.put"):
                flights.append(self._described(tile, name, CODE_BASE + 4 * slot))
            else:
                self._settings[tile, name] = operand
                continue
            later = f" (and {len(flights) - 1} more)" * (len(flights) > 1)
            yield (
                tile,
                int(batch.cycles[row]),
                flights[0].replace(":", f"{later}:", 1) if flights else "",
            )

    def _described(self, tile: int, name: str, pc: int) -> str:
        mode, size = (self._settings[tile, each] for each in ("dma.mode", "dma.size"))
        line = brief(self._code.line(pc), pc)
        return f"{_MODES.get(mode, '')}{name.removeprefix('dma.')} of {size:,} bytes: {line}"
