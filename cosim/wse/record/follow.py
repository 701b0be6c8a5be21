"""One wavelet's way across the mesh."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from waferlab.cosim.record.dump import Dump
from waferlab.cosim.wse.record.moves import Move, moves
from waferlab.firmware.grid import PE
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD, RAMP, Direction


class _Router:
    """Pairs what leaves with what entered. A color keeps its order, so equals do not mix."""

    def __init__(self, seen: list[Move]) -> None:
        self.ports = {(move.cycle, move.leaves, move.side): move for move in seen}
        self.related: dict[Move, list[Move]] = defaultdict(list)
        held: dict[int, list[Move]] = defaultdict(list)  # by color, from the oldest
        for move in seen:
            queue = held[move.color]
            if not move.leaves:
                queue.append(move)
                continue
            for position, entry in enumerate(queue):
                if _alike(entry, move) and all(
                    each.side != move.side for each in self.related[entry]
                ):
                    self.related[entry].append(move)
                    self.related[move].append(entry)
                    del queue[:position]
                    break


def _alike(entry: Move, leaving: Move) -> bool:
    """A router may take a command out of a control wavelet."""
    kept = CONTROL_PAYLOAD.mask("task") if entry.control else -1
    return entry.control == leaving.control and not (entry.payload ^ leaving.payload) & kept


def follow(dump: Dump, start: Move) -> tuple[list[Move], list[str]]:
    """All its moves, back to its sender and on to each receiver; and where the trail is lost."""
    router = cache(lambda pe: _Router(moves(dump, pe, dump.cycles)))
    found, pending, notes = {start}, [start], []

    def next_to(move: Move) -> Iterator[Move]:
        related = router(move.pe).related[move]
        yield from related
        if not related:
            fate = "entered its router before" if move.leaves else "is still in its router after"
            notes.append(f"at PE {move.pe}, it {fate} the cycles of the dump")
        if move.side is not RAMP:
            if (neighbour := _beside(move.pe, move.side)) in dump.pes:
                yield router(neighbour).ports[move.cycle, not move.leaves, move.side.opposite]
            else:
                notes.append(
                    f"to the {move.side.name.lower()} of PE {move.pe}, no PE is in the dump"
                )

    while pending:
        for move in next_to(pending.pop()):
            if move not in found:
                found.add(move)
                pending.append(move)
    return sorted(found, key=lambda move: (move.cycle, not move.leaves, move.pe)), sorted(notes)


def _beside(pe: PE, side: Direction) -> PE:
    return pe[0] + side.step[0], pe[1] + side.step[1]
