"""What the compiler can tell of a DSD, so that it may warn. None of it reaches the image."""

from collections.abc import Iterable
from typing import NamedTuple

from waferlab.firmware.csl import types
from waferlab.firmware.csl.values import Address, Reference, Value, fields_of
from waferlab.firmware.wse.instructions import ENDLESS, LOOPS


class Outline(NamedTuple):
    """Each part is None if it is not known."""

    kind: types.Type | None = None  # of DSD
    element: types.Type | None = None  # of the pointer that it was given
    array: types.Array | None = None  # into which that points
    name: str | None = None  # of the array
    offset: int | None = None  # in bytes, from the array's start
    ring: int | None = None  # the bytes of a circular buffer, or else 0
    extent: int | None = None
    stride: int | None = None
    loops: tuple[tuple[int, int], ...] | None = None  # each one's count and step
    options: int | None = None

    def is_endless(self) -> bool:
        return self.extent == ENDLESS and not self.loops

    def moved(self, distance: Value, size: int) -> "Outline":
        if self.offset is None or not distance.known:
            return self._replace(offset=None)
        return self._replace(offset=self.offset + distance.data * size)

    def reach(self, length: int, size: int) -> tuple[int, int] | None:
        """The lowest and the highest byte of the array that `length` elements take."""
        if self.offset is None or self.stride is None or self.loops is None or self.ring is None:
            return None
        low = high = self.offset
        step, period, behind = self.stride, 1, 0  # `behind` is how far the inner loops have come
        for count, outer_step in (*self.loops, (length, 0)):
            pace = step + behind
            distance = pace * min(count - 1, (length - 1) // period) * size
            low, high = (low + distance, high) if pace < 0 else (low, high + distance)
            behind += pace * (count - 1)
            step, period = outer_step, period * count
        return low, (min(high + size, low + self.ring) if self.ring else high + size) - 1


class _Fields(tuple[Value, ...]):
    """A DSD's fields, which remember where it points for as long as it stays out of memory."""

    origin: Outline


def origin_of(dsd: Value) -> Outline:
    return dsd.data.origin if isinstance(dsd.data, _Fields) else Outline()


def with_origin(dsd: Value, origin: Outline) -> Value:
    fields = _Fields(dsd.data)
    fields.origin = origin
    return dsd._replace(data=fields)


def pointed_at(pointer: Value) -> Outline:
    """The origin of a DSD that has this base."""
    target, at = pointer.type.target, pointer.data
    whole = target if isinstance(target, types.Array) else None
    origin = Outline(element=whole.element if whole else target, ring=0)
    if isinstance(at, Reference):
        path = at.path if whole else at.path[:-1]
        array = at.variable.type_at(path)
        if isinstance(array, types.Array):
            offset = 0 if path == at.path else at.path[-1] * target.size
            name = at.variable.name if not path else f"an array in {at.variable.name}"
            return origin._replace(array=array, name=name, offset=offset)
    elif isinstance(at, Address):
        if isinstance(array := getattr(at.variable, "type", None), types.Array):
            return origin._replace(array=array, name=at.variable.name, offset=at.offset)
    elif whole and whole.count > 1:  # programs cast to an array of 1 to say "any length"
        return origin._replace(array=whole, name="its array", offset=0)
    return origin


def outline(dsd: Value) -> Outline:
    known = {name: each.data for name, each in fields_of(dsd).items() if each.known}
    loops: tuple[tuple[int, int], ...] | None = ()
    if dsd.type is types.MEM4D:
        pairs = [(known.get(f"count{loop}"), known.get(f"step{loop}")) for loop in LOOPS]
        is_known = all(None not in each for each in pairs)
        loops = tuple((count, step or 0) for count, step in pairs if count) if is_known else None
    return origin_of(dsd)._replace(
        kind=dsd.type,
        extent=known.get("extent"),
        stride=known.get("stride"),
        options=known.get("options"),
        loops=loops,
    )


def common(outlines: Iterable[Outline]) -> Outline:
    """What holds whichever of them an operand is."""
    parts = zip(*outlines, strict=True)
    return Outline(*(each[0] if each.count(each[0]) == len(each) else None for each in parts))
