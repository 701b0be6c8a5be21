"""From a list of routing positions to a route and a switch."""

from functools import lru_cache

from waferlab.firmware.csl import types
from waferlab.firmware.csl.colors import ColorConfig, color_config
from waferlab.firmware.csl.sdklayout.parts import Position, Positions
from waferlab.firmware.csl.values import Value, record, tuple_of
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import Direction


@lru_cache(maxsize=4096)
def configuration(arch: Arch, positions: Positions) -> ColorConfig:
    """What `@set_color_config` would be given, so that the same rules hold."""
    current, switches = positions[0], {}
    for number, given in enumerate(positions[1:], 1):
        following = Position(given.rx or current.rx, given.tx or current.tx)
        switches[f"pos{number}"] = _sides(**_changes(current, following))
        current = following
    parts = {"switches": record(**switches)} if switches else {}
    return color_config(arch, record(routes=_sides(**positions[0]._asdict()), **parts))


def _changes(before: Position, after: Position) -> dict[str, frozenset[Direction]]:
    """A switch holds only what changes, but a position that names nothing would be skipped."""
    changes = {
        side: new
        for side, old, new in zip(before._fields, before, after, strict=True)
        if old != new
    }
    return changes or ({"tx": after.tx} if len(after.tx) == 1 else {"rx": after.rx})


def _sides(**sides: frozenset[Direction]) -> Value:
    def several(directions: frozenset[Direction]) -> Value:
        values = [Value(types.DIRECTION, each.value) for each in sorted(directions)]
        return values[0] if len(values) == 1 else tuple_of(values)

    return record(**{side: several(directions) for side, directions in sides.items() if directions})
