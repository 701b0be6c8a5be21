"""The fabric's traffic in a dump."""

import re

from waferlab.cosim.record import scopes
from waferlab.cosim.record.dump import Dump
from waferlab.cosim.record.transactions import Comparison, Network, Transaction
from waferlab.cosim.wse.record.follow import follow
from waferlab.cosim.wse.record.launches import by_launch, is_from_a_board
from waferlab.cosim.wse.record.moves import WAVELETS, Move, moves
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.wse.fabric import NO_COLOR

PROGRAM_COLORS = "program_colors"  # in the top scope. The colors from this one up are the host's
_LIMIT = f"{scopes.TOP}.{PROGRAM_COLORS}"
_NEEDED = re.compile(rf"{_LIMIT}$|.*\.{scopes.TRACE}\.(in|out)_\w+\.")


class Fabric(Network):
    def __init__(self) -> None:
        super().__init__(PROGRAM_COLORS, WAVELETS)

    def needs(self, signal: str) -> bool:
        return bool(_NEEDED.match(signal))

    def lined_up(self, ours: Dump, theirs: Dump) -> list[Comparison]:
        if is_from_a_board(ours) or is_from_a_board(theirs):
            return by_launch(ours, theirs)
        return super().lined_up(ours, theirs)

    def traffic(
        self, dump: Dump, pes: list[PE], cycles: range, colors: tuple[int, ...]
    ) -> list[Transaction]:
        return [move.transaction() for move in _moves(dump, pes, cycles, colors)]

    def follow(
        self, dump: Dump, pes: list[PE], cycles: range, colors: tuple[int, ...]
    ) -> tuple[list[Transaction], list[str]]:
        if not (candidates := _moves(dump, pes, cycles, colors)):
            raise InputError("there is no such wavelet to follow")
        way, notes = follow(dump, min(candidates, key=lambda move: move.cycle))
        return [move.transaction() for move in way], notes


def _moves(dump: Dump, pes: list[PE], cycles: range, colors: tuple[int, ...]) -> list[Move]:
    if max(colors, default=0) > NO_COLOR:
        raise InputError(f"a color is 0 to {NO_COLOR}, not {max(colors)}")
    if not cycles:
        return []
    wanted = colors or range(int(dump.waves[_LIMIT].at(cycles.start)))
    return [move for pe in pes for move in moves(dump, pe, cycles) if move.color in wanted]
