"""Gives each net a color that no other has on any of its PEs."""

from collections import defaultdict

import numpy as np

from waferlab.firmware.csl.colors import check_switch
from waferlab.firmware.csl.sdklayout.floor import Floor, Net
from waferlab.firmware.csl.sdklayout.region import CodeRegion
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Indices, Mask
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import RAMP

# On WSE-2 a color is also the ID of its data task, and local tasks mostly count up from this one.
FIRST_LOCAL_TASK = 8


def allocate(arch: Arch, floor: Floor) -> dict[Net, int]:
    (width, height), footprints = floor.size(), _footprints(floor)
    taken = np.zeros((arch.colors, height + 2, width + 2), bool)  # with a rim, for loose routes
    low = range(min(FIRST_LOCAL_TASK, arch.program_colors))
    high = range(arch.program_colors - 1, len(low) - 1, -1)
    values: dict[Net, int] = {}
    used: set[int] = set()
    switched = {net for net in footprints if net.has_switch()}

    def rank(net: Net) -> tuple[bool, bool, int]:
        """Those with the least choice come first."""
        return net.value is None, net not in switched, -footprints[net].size

    for net in sorted(footprints, key=rank):
        ys, xs = footprints[net] + 1
        preferred = [*sorted(low, key=lambda value: value in used), *high]
        if net in switched:
            preferred = [value for value in preferred if _can_switch(arch, value)]
            if net.value is not None:
                check_switch(arch, net.value)
        free = (value for value in preferred if not taken[value, ys, xs].any())
        if (value := next(free, None) if net.value is None else net.value) is None:
            raise InputError(
                f"no color is left for {net}: {arch.name} has {len(preferred)}"
                f"{' with a switch' * (net in switched)}, and each is in use on one of its PEs"
            )
        taken[value, ys, xs], values[net] = True, value
        used.add(value)
    return values


def _can_switch(arch: Arch, color: int) -> bool:
    try:
        check_switch(arch, color)
    except InputError:
        return False
    return True


def _footprints(floor: Floor) -> dict[Net, Indices]:
    """The ys and xs of the PEs that route each net, that a route points at, or that are told it."""
    parts: dict[Net, list[Indices]] = defaultdict(list)

    def add(net: Net, region: CodeRegion, mask: Mask, step: tuple[int, int] = (0, 0)) -> None:
        parts[net].append(np.argwhere(mask) + np.add(region.origin, step)[::-1])

    for region in floor.regions:
        for layer in region.params.values():
            for number, value in enumerate(layer.values):
                if isinstance(value, str):
                    add(floor.nets[value], region, layer.index == number)
    nets = dict.fromkeys(floor.nets.values())
    for net in nets:
        parts[net].append(np.array([(y, x) for x, y in net.wired], np.intp).reshape(-1, 2))
        for region, layers in net.painted.items():
            for positions, mask in (part for each in layers for part in each.parts()):
                for side in {RAMP}.union(*(each.rx | each.tx for each in positions)):
                    add(net, region, mask, side.step)
    return {net: np.concatenate(parts[net]).T for net in nets}
