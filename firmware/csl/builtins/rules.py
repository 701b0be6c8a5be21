"""What the checks of descriptors, tasks and queues share: generations, and warnings."""

from collections.abc import Callable

from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.source import Span
from waferlab.firmware.errors import InputError

Cause = str | Callable[[], str]  # a function, if it quotes a number that may differ between PEs


def require_generation(frame: Frame, generation: int, what: str, instead: str = "") -> None:
    """Both generations of the tile have most of these, but a wafer of the other would refuse."""
    arch = frame.unit.arch
    if arch.generation != generation:
        advice = instead or f'guard it with @is_arch("wse{generation}")'
        raise InputError(f"{what} is for WSE-{generation}, not {arch.name}; {advice}")


def fields_of_generation(frame: Frame, generation: int, given: Settings, *names: str) -> None:
    for name in names:
        if name in given:
            require_generation(frame, generation, f".{name} in {given.what}")


def warn(frame: Frame, span: Span, find: Callable[[], Cause | None]) -> None:
    """Warn of the mistake, if any, that `find` finds once the whole program has been seen.

    Inside one of our libraries, it is the mistake of the line that the library is inlined into.
    """
    place = next((each for each in (span, *frame.inlined_at) if not each.source.is_ours), None)

    def report() -> None:
        if place and (cause := find()):
            frame.unit.session.warn(place, cause)

    frame.unit.unfinished.append((span, report))
