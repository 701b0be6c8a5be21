"""Compiles a layout's distinct tiles. Where there are many, those that are alike share the work."""

import multiprocessing
import os
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from waferlab.firmware.csl.late.group import Group, Members
from waferlab.firmware.csl.late.number import for_members, late
from waferlab.firmware.csl.late.values import picked
from waferlab.firmware.csl.pe_program import PeProgram, compile_pe
from waferlab.firmware.csl.placement import Tile
from waferlab.firmware.csl.session import Session
from waferlab.firmware.csl.source import Span
from waferlab.firmware.errors import InputError

# Up to so many tiles each is compiled alone, which gives the best code.
FEW_TILES = 256
_WORTH_A_PROCESS = 4  # groups

Tiles = list[tuple[Tile, Span]]
_job: tuple[Session, Tiles]  # a worker's own


@dataclass
class Outcome:
    """Of compiling a group: a program or an error for `members`, and the `others` that left."""

    members: Members
    others: list[Members] = field(default_factory=list)
    program: PeProgram | None = None
    error: str = ""
    warnings: dict[str, None] = field(default_factory=dict)
    printed: list[list[str]] = field(default_factory=list)  # each a line for every member


def compile_tiles(session: Session, tiles: Tiles, show: Callable[[int], None]) -> list[Outcome]:
    """In the order of their first tiles. If the last has an error, no earlier tile has one.

    `show` is told how many tiles are done.
    """
    waiting, outcomes, done = _groups(tiles), list[Outcome](), 0
    failed: list[Outcome] = []
    while waiting:
        batch, waiting = sorted(waiting, key=_first), []
        with closing(_outcomes(session, tiles, batch)) as results:
            for at, outcome in enumerate(results):
                waiting += outcome.others
                if outcome.error:
                    failed, limit = [outcome], outcome.members[0]
                    earlier = (each[each < limit] for each in waiting + batch[at + 1 :])
                    waiting = [each for each in earlier if len(each)]
                    break
                outcomes.append(outcome)
                show(done := done + len(outcome.members))
    return failed or sorted(outcomes, key=lambda each: _first(each.members))


def _first(members: Members) -> int:
    return int(members[0])


def _groups(tiles: Tiles) -> list[Members]:
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for number, (tile, _) in enumerate(tiles):
        shape = tile._replace(params=tile.params._replace(data=None))
        alike[shape if len(tiles) > FEW_TILES else number].append(number)
    return [np.array(each) for each in alike.values()]


def _outcomes(session: Session, tiles: Tiles, batch: list[Members]) -> Generator[Outcome]:
    # The first is compiled here, so that the workers inherit its parsed files.
    yield _compile_group(session, tiles, batch[0])
    available = session.options.processes or len(os.sched_getaffinity(0))
    if (processes := min(available, len(batch) // _WORTH_A_PROCESS)) < 2:
        yield from (_compile_group(session, tiles, each) for each in batch[1:])
        return
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(processes, context, _start_worker, (session, tiles))
    try:
        yield from pool.map(_compile_in_worker, batch[1:])
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(session: Session, tiles: Tiles) -> None:
    global _job
    _job = session, tiles


def _compile_in_worker(members: Members) -> Outcome:
    return _compile_group(*_job, members)


def _compile_group(session: Session, tiles: Tiles, members: Members) -> Outcome:
    if len(members) == 1:
        return _compile_alone(session, tiles, members)
    group, (tile, span) = Group(members), tiles[members[0]]
    try:
        with group.evaluated(), session.apart() as (warnings, printed):
            params = picked(
                [tiles[each][0].params for each in members], late(np.arange(len(members)))
            )
            program = compile_pe(session, tile._replace(params=params), span)
            lines = list(map(for_members, printed))
        return Outcome(group.members, group.others, program, "", warnings, lines)
    except Exception:
        # Alone, a tile gives the true message, or shows that the fault lay in sharing: in an
        # image that no longer fits, say, or in code that can take only a real int.
        first, *rest = group.members[:, None]
        outcome = _compile_alone(session, tiles, first)
        outcome.others = group.others + rest
        return outcome


def _compile_alone(session: Session, tiles: Tiles, members: Members) -> Outcome:
    with session.apart() as (warnings, printed):
        try:
            program = compile_pe(session, *tiles[members[0]])
        except InputError as error:
            return Outcome(members, error=str(error))
    return Outcome(members, [], program, "", warnings, [[line] for line in printed])
