"""The report of a run, as one page."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from waferlab.cosim.wse.record.profile import Profile
from waferlab.cosim.wse.record.timeline import MOST_SPANS, Timeline
from waferlab.firmware.wse.program import Program

_LINES_SHOWN = 40


def page(program: Program, profile: Profile, timeline: Timeline, end: int, failure: str) -> bytes:
    """`end` is the cycle after the last."""
    texts: dict[str, int] = {}
    lanes = [
        {
            "label": f"{pe} {lane.replace('_', ' ')}",
            "spans": [
                (start, stop, texts.setdefault(text, len(texts))) for start, stop, text in spans
            ],
        }
        for pe, lane, spans in timeline.lanes(end)
    ]
    routing = program.routing()
    data = {
        "width": program.width,
        "height": program.height,
        "cycles": max(profile.cycles, 1),
        "busy": profile.busy.tolist(),
        "stalled": profile.stalled.tolist(),
        "links": profile.links.tolist(),
        "routes": {color: routing.at_load(color).ravel().tolist() for color in routing.colors},
        "lanes": lanes,
        "texts": list(texts),
    }
    lines = profile.lines()
    source, script = (
        Path(__file__).with_suffix(each).read_text("utf-8") for each in (".html", ".js")
    )
    template: jinja2.Template = jinja2.Template(source, autoescape=True)
    text = template.render(
        program=program,
        profile=profile,
        pe_cycles=max(profile.cycles, 1) * program.image_index.size,
        colors=routing.colors,
        lines=lines[:_LINES_SHOWN],
        total=max(sum(cost.cycles for _, cost in lines), 1),
        full_at=timeline.full_at,
        most_spans=MOST_SPANS,
        failure=failure,
        data=data,
        script=Markup(script),
    )
    return text.encode(errors="replace")
