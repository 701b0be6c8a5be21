"""`waferlab systems`: what the tile's RTL gives for a wafer, beside what is published."""

import json
import math
from functools import cache
from typing import Any, NamedTuple

import click
import numpy as np

from waferlab.cosim.wse.device import Device
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.assembly import assemble
from waferlab.firmware.wse.kernel import Job
from waferlab.firmware.wse.kernels import traffic
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.systems import SYSTEMS, System
from waferlab.tools.options import json_option
from waferlab.tools.tables import scaled, table

_AXPY = """
main:   li      t1, ELEMENTS
        la      t0, y
        dsr.mem va0, t0, t1
        la      t0, x
        dsr.mem vb0, t0, t1
        t.fmach va0, va0, vb0, a0
        host.done
        task.end
        .bss
        .balign ALL_BANKS
y:      .zero   2 * ELEMENTS + ALL_BANKS / 2
x:      .zero   2 * ELEMENTS
"""
_LENGTHS = (1024, 2048)  # rates come from the difference, which has no start or end in it
_WAVELET_BITS = 32
_FIGURES = {
    "cores": ("cores", ""),
    "sram_bytes": ("SRAM", "B"),
    "dense_f16_flops": ("dense f16", "FLOPS"),
    "memory_bytes_per_second": ("memory bandwidth", "B/s"),
    "fabric_bits_per_second": ("fabric bandwidth", "b/s"),
}


class Rates(NamedTuple):
    """What one tile does in a cycle, at best."""

    flops: float
    memory_bytes: float
    fabric_bits: float  # in and out, as the published figures count them


def _axpy(arch: Arch, elements: int) -> list[int]:
    program, defines = Program(1, 1, arch), {"ALL_BANKS": arch.banks * arch.word_bytes}
    program.place(assemble(_AXPY, arch=arch, defines=defines | {"ELEMENTS": elements}))
    with Device(program) as device:
        cycles, events = device.launch("main"), device.events()
    return [cycles or 0, events["multiply_adds"].item(), events["sram_accesses"].item()]


def _traffic(arch: Arch, words: int) -> list[int]:
    """The middle PE has a neighbour on every side."""
    job = Job(3, 3, arch, {"words": words})
    job = Job(3, 3, arch, job.settings, traffic.example(job, np.random.default_rng(0)))
    with Device(traffic.build(job)) as device:
        traffic.run(job, device)
        return [device.cycles or 0, int(device.events()["hops"][1, 1])]


@cache
def measured_rates(arch: Arch) -> Rates:
    (cycles, multiply_adds, accesses), (link_cycles, hops) = (
        np.subtract(run(arch, _LENGTHS[1]), run(arch, _LENGTHS[0])).tolist()
        for run in (_axpy, _traffic)
    )
    return Rates(
        flops=2 * multiply_adds / cycles,
        memory_bytes=accesses * arch.word_bytes / cycles,
        fabric_bits=2 * hops * _WAVELET_BITS / link_cycles,
    )


def comparison(system: System, wafers: int) -> dict[str, Any]:
    """Our figures are for the published number of cores, at the published clock."""
    rates, cores = measured_rates(system.arch), wafers * system.cores
    ours: dict[str, float | None] = {
        "cores": wafers * math.prod(system.fabric),
        "sram_bytes": cores * system.arch.sram_bytes,
    }
    figures: dict[str, dict[str, Any]] = {}
    for name, each in zip(list(_FIGURES)[2:], rates, strict=True):
        ours[name] = system.clock_ghz and cores * each * system.clock_ghz * 1e9
        figures[name] = {"per_tile_cycle": each}
    for name, derived in ours.items():
        published = getattr(system, name) and wafers * getattr(system, name)
        figure = figures.setdefault(name, {})
        figure |= {"derived": derived, "published": published}
        figure["gap"] = derived and published and derived / published - 1
        if rate := figure.get("per_tile_cycle"):
            figure["implied_ghz"] = published and published / (cores * rate * 1e9)
    name = system.wafer if wafers == 1 else f"CS-{system.name[2:]}"
    facts = {
        "name": name,
        "wafers": wafers,
        "arch": system.arch.name,
        "clock_ghz": system.clock_ghz,
    }
    return facts | {"figures": {name: figures[name] for name in _FIGURES}}


@click.command()
@json_option
def systems(as_json: bool) -> None:
    """Compare the figures that follow from the tile's RTL with Cerebras's published ones."""
    found = [
        comparison(each, count) for each in SYSTEMS.values() for count in sorted({1, each.wafers})
    ]
    click.echo(json.dumps({"systems": found}) if as_json else "\n\n".join(map(_text, found)))


def _text(system: dict[str, Any]) -> str:
    def cells(name: str, figure: dict[str, Any]) -> list[str]:
        label, unit = _FIGURES[name]
        shown = [
            figure[key] and (scaled(figure[key], unit) if unit else f"{figure[key]:,}")
            for key in ("derived", "published")
        ]
        shown.append(figure["gap"] is not None and f"{figure['gap']:+.0%}")
        shown.append(figure.get("implied_ghz") and f"{figure['implied_ghz']:.2f} GHz")
        return [label, *(each or "-" for each in shown)]

    clock = f"at the stated {system['clock_ghz']} GHz" if system["clock_ghz"] else "no stated clock"
    tile = f"the {system['arch']} tile"
    if system["name"] == "WSE-1":
        tile += ", since it has no preset of its own"
    wafers = f"{system['wafers']} wafers; " * (system["wafers"] > 1)
    header = ["", "waferlab", "published", "gap", "clock that would match"]
    rows = [header, *(cells(*each) for each in system["figures"].items())]
    return f"{system['name']}: {wafers}{tile}; {clock}\n{table(rows)}"
