"""The report of a run, as one page."""

from pathlib import Path

from waferlab.cosim.record.page import render
from waferlab.cosim.record.timeline import Timeline
from waferlab.cosim.wse.record.profile import Profile
from waferlab.firmware.wse.program import Program

_LINES_SHOWN = 40


def page(program: Program, profile: Profile, timeline: Timeline, end: int, failure: str) -> bytes:
    """`end` is the cycle after the last."""
    routing = program.routing()
    data = {
        "width": program.width,
        "height": program.height,
        "cycles": max(profile.cycles, 1),
        "busy": profile.busy.tolist(),
        "stalled": profile.stalled.tolist(),
        "links": profile.links.tolist(),
        "routes": {color: routing.at_load(color).ravel().tolist() for color in routing.colors},
    }
    lines = profile.lines()
    return render(
        Path(__file__),
        timeline,
        end,
        data,
        program=program,
        profile=profile,
        pe_cycles=max(profile.cycles, 1) * program.image_index.size,
        colors=routing.colors,
        lines=lines[:_LINES_SHOWN],
        total=max(sum(cost.cycles for _, cost in lines), 1),
        failure=failure,
    )
