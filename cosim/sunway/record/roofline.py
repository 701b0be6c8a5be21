"""A run's floating-point rate and its operations for each byte, under the chip's two limits."""

import math
from collections.abc import Mapping
from typing import Any

from waferlab.cosim.sunway.record.profile import Work
from waferlab.firmware.sunway.arch import LANES
from waferlab.firmware.sunway.floorplan import Floorplan

WIDTH, HEIGHT = 560, 260  # of the plot


def roofline(plan: Floorplan, works: Mapping[str, Work]) -> dict[str, Any]:
    """Rates are in GFLOPS and GB/s, and `at` is a place in the plot, whose axes are logarithmic."""
    arch, ghz = plan.arch, plan.arch.clock_mhz / 1000
    peak = 2 * LANES * len(plan.cores) * ghz
    dram = plan.groups * max(arch.dram_read_rate, arch.dram_write_rate) / 1000 * ghz
    points: list[dict[str, Any]] = []
    for name, work in works.items():
        if work.cycles:
            intensity = work.operations / work.dram_bytes if work.dram_bytes else math.inf
            rate, roof = work.operations / work.cycles * ghz, min(peak, intensity * dram)
            point = {"name": name, "work": work, "intensity": intensity, "rate": rate}
            point |= {"dram": work.dram_bytes / work.cycles * ghz, "roof": roof}
            points.append(point | {"share": rate and rate / roof})
    drawn = [each for each in points if each["rate"]]
    intensities = [each["intensity"] for each in drawn if each["intensity"] < math.inf]
    across = _decades([*intensities, peak / dram / 10, peak / dram * 4])
    up = _decades([*(each["rate"] for each in drawn), 10.0 ** across[0] * dram, 1.2 * peak])

    def at(intensity: float, rate: float) -> tuple[float, float]:
        x, y = min(_along(across, intensity), 1), _along(up, rate)
        return round(WIDTH * x, 1), round(HEIGHT * (1 - y), 1)

    least = 10.0 ** across[0]
    return {
        "peak": peak,
        "dram": dram,
        "size": (WIDTH, HEIGHT),
        "points": [
            each | {"at": each["rate"] and at(each["intensity"], each["rate"])} for each in points
        ],
        "roof": [at(least, least * dram), at(peak / dram, peak), at(math.inf, peak)],
        "across": [(at(10.0**n, peak)[0], f"{10.0**n:g}") for n in across],
        "up": [(at(least, 10.0**n)[1], f"{10.0**n:g}") for n in up],
    }


def _decades(values: list[float]) -> range:
    return range(math.floor(math.log10(min(values))), math.ceil(math.log10(max(values))) + 1)


def _along(decades: range, value: float) -> float:
    return (math.log10(value) - decades[0]) / (len(decades) - 1)
