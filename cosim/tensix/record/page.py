"""The report of a run, as one page."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from waferlab.cosim.record.page import render
from waferlab.cosim.record.timeline import Timeline
from waferlab.cosim.tensix.record import activity
from waferlab.cosim.tensix.record.profile import Profile
from waferlab.firmware.tensix.floorplan import NOCS

_LINES_SHOWN = 20
_UNIT, _FILL = "#57ab7a", "#6b7fd7"
# By how a span's text starts. The first that fits counts.
_SHADES = {
    activity.RUNS: "#b5e0c0",
    activity.FOR_PAGES: "#f7d58b",
    activity.FOR_ROOM: "#f4ab8e",
    activity.FOR_SEMAPHORE: "#d9b8ea",
    activity.FOR_NOC: "#a9d3f2",
    activity.FOR_QUEUE: "#d4d4d4",
    activity.FOR_HOST: "#c9c29a",
    activity.FOR_REGISTERS: "#efe6d6",
    activity.HALTED: "#ff6b6b",
}
_STEPS = (((1, 0), (0, 1)), ((0, -1), (-1, 0)))  # by NoC and leg


def page(profile: Profile, timeline: Timeline, end: int, failure: str) -> bytes:
    """`end` is the cycle after the last."""
    cycles = max(profile.cycles, 1)
    legend = {"a unit works": _UNIT} | _SHADES | {"a buffer's fill": _FILL}
    lanes = {
        lane.replace("_", " "): [
            sum(tally.by_worker[pe, lane] for pe in profile.pes) / cycles / len(profile.pes)
            for tally in (profile.worked, profile.waited)
        ]
        for lane in activity.WORK_LANES
    }
    flits = profile.flits()
    return render(
        Path(__file__),
        timeline,
        end,
        {},
        _shade,
        profile=profile,
        plan=profile.floorplan,
        cycles=cycles,
        failure=failure,
        lanes=lanes,
        legend={
            name + " Src or Dst" * (name == activity.FOR_REGISTERS): each
            for name, each in legend.items()
        },
        places=[*_places(profile, cycles)],
        links=[
            [
                (
                    place,
                    _STEPS[noc][leg],
                    profile.floorplan.following(place, noc, leg),
                    flits[place, noc, leg],
                )
                for place in profile.floorplan.places
                for leg in range(2)
            ]
            for noc in range(NOCS)
        ],
        busiest=max(flits.values(), default=0),
        hottest=profile.worked.by_line.most_common(_LINES_SHOWN),
        longest=profile.waited.by_line.most_common(_LINES_SHOWN),
    )


def _shade(text: str) -> str:
    if text[0].isdigit():
        return _FILL
    return next((shade for start, shade in _SHADES.items() if text.startswith(start)), _UNIT)


def _places(profile: Profile, cycles: int) -> Iterator[dict[str, Any]]:
    plan = profile.floorplan
    workers = {place: pe for pe, place in plan.workers.items()}
    groups = {place: group for group, ports in enumerate(plan.dram_groups) for place in ports}
    for place in plan.places:
        found: dict[str, Any] = {"at": place, "label": "", "fill": "#fff", "about": "only routers"}
        if place in groups:
            found |= {
                "label": f"D{groups[place]}",
                "fill": "#ddd",
                "about": f"DRAM group {groups[place]}",
            }
        elif pe := workers.get(place):
            found |= {"label": f"{pe[0]},{pe[1]}", "about": f"worker {pe}"}
            if pe in profile.pes:
                shares = {n: profile.worked.by_worker[pe, n] / cycles for n in activity.WORK_LANES}
                found["fill"] = f"hsl(145 45% {96 - 45 * shares['math_units']:.0f}%)"
                found["about"] += ". At work: " + ", ".join(
                    f"{name.replace('_', ' ')} {share:.1%}" for name, share in shares.items()
                )
        yield found
