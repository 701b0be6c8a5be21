"""What the MPI library has noted in a rank's memory. runtime/mpi/internal.h has the layouts."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from waferlab.cosim.sunway.diagnose.places import address
from waferlab.cosim.sunway.diagnose.scene import Scene
from waferlab.cosim.sunway.launched import Launched, Rank
from waferlab.cosim.sunway.space import BadPointer, Space
from waferlab.firmware.diagnostics import printable
from waferlab.firmware.sunway.floorplan import MPE

_STATE = "__sw_mpi_state"
_MOST_LISTED = 4


class _Envelope(NamedTuple):
    next: int
    previous: int
    call: int  # the address of its name
    site: int  # the user's return address
    peer: int  # in MPI_COMM_WORLD, or negative for any
    tag: int  # likewise
    context: int  # which is odd in a collective


class _State(NamedTuple):
    call: int
    site: int
    other_site: int  # of the call on another rank that a misuse conflicts with
    is_waiting: int
    probed: int  # the address of an envelope
    posted: int  # each of these is the head of a ring of envelopes
    moving: int
    unexpected: int


def report(launched: Launched, rank: Rank, what: str) -> str:
    """`what` is said of the rank's latest call, with the user's line that made it."""
    if not (state := _state(launched, rank)):
        return what
    call, place = _origin(launched, rank.space(), state)
    text = f"{call} on rank {rank.number}: {what}\n  at {place}"
    text += "".join(f"\n    {line}" for line in Scene(launched, rank).callers(MPE))
    if state.other_site:
        text += f"\n  that rank was at {address(launched, state.other_site - 4)}"
    return text


def waiting(launched: Launched, rank: Rank) -> str | None:
    """What its MPE does, if it waits in the library."""
    with suppress(BadPointer):
        if (state := _state(launched, rank)) and state.is_waiting:
            return "waits in {} at {}".format(*_origin(launched, rank.space(), state))
    return None


def messages(launched: Launched, rank: Rank) -> Iterator[str]:
    """Its unfinished receives and sends, and the messages that no receive has matched."""
    if not (state := _state(launched, rank)):
        return
    space = rank.space()

    def describe(envelope: _Envelope) -> tuple[str, str]:
        peer = "any rank" if envelope.peer < 0 else f"rank {envelope.peer}"
        if not envelope.context & 1:
            peer += " with any tag" if envelope.tag < 0 else f" with tag {envelope.tag}"
        if 0 <= envelope.peer < len(launched.ranks):
            peer += "" if launched.ranks[envelope.peer].status is None else ", which has exited"
        is_current = envelope.site == state.site and state.is_waiting
        return peer, " ({} at {})".format(*_origin(launched, space, envelope)) * (not is_current)

    sentences = {
        state.posted: "no message has come from {}{}",
        state.moving: "a message is unfinished until it is taken up by {}{}",
    }
    with suppress(BadPointer):  # the program may have written over anything
        if state.probed:
            yield sentences[state.posted].format(*describe(_envelope(space, state.probed)))
        for head, sentence in sentences.items():
            yield from _some(sentence.format(*describe(each)) for each in _ring(space, head))
        yield from _some(
            "it has not received a message from {} (sent by {} at {})".format(
                describe(each)[0], *_origin(launched, space, each)
            )
            for each in _ring(space, state.unexpected)
        )


def _some(lines: Iterator[str]) -> Iterator[str]:
    yield from islice(lines, _MOST_LISTED)
    if next(lines, None):
        yield "and there are more of that kind"


def _state(launched: Launched, rank: Rank) -> _State | None:
    if not (symbol := launched.executable.symbols.get(_STATE)):
        return None
    heads = (symbol.address + 40 + 16 * number for number in range(3))
    return _State(*rank.space().unpack("5Q", symbol.address), *heads)


def _envelope(space: Space, at: int) -> _Envelope:
    return _Envelope(*space.unpack("4Q3q", at))


def _ring(space: Space, head: int) -> Iterator[_Envelope]:
    at = space.word(head)
    while at and at != head:
        yield (envelope := _envelope(space, at))
        at = envelope.next


def _origin(launched: Launched, space: Space, noted: _Envelope | _State) -> tuple[str, str]:
    call = printable(space.string(noted.call, 64).decode(errors="replace"))
    return call, address(launched, noted.site - 4)
