"""What every machine's report has: a frame, the failure if there was one, and the timeline."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from waferlab.cosim.record.timeline import Span, Timeline
from waferlab.firmware.grid import PE


def render(
    module: Path,
    timeline: Timeline,
    end: int,
    data: dict[str, Any],
    shade: Callable[[str], str] | None = None,
    **context: Any,
) -> bytes:
    """Beside `module` lie a template that extends page.html, and perhaps a script for `data`.

    `end` is the cycle after the last, and `shade` gives the color of a span from its text.
    """
    texts: dict[str, int] = {}

    def drawn(pe: PE, lane: str, span: Span) -> list[float]:
        level = timeline.level(pe, lane, span.text)
        share = [round(level[0] / level[1], 3)] if level else []
        return [span.start, span.end, texts.setdefault(span.text, len(texts)), *share]

    lanes = [
        {"label": timeline.label(pe, lane), "spans": [drawn(pe, lane, s) for s in spans]}
        for pe, lane, spans in timeline.lanes(end)
    ]
    data |= {"lanes": lanes, "texts": [*texts], "shades": shade and [*map(shade, texts)]}
    scripts = (each.with_suffix(".js") for each in (Path(__file__), module))
    script = "\n".join(each.read_text("utf-8") for each in scripts if each.exists())
    return fill(
        module,
        **context,
        full_at=timeline.full_at,
        most_spans=timeline.most,
        data=data,
        script=Markup(script),
    )


def fill(module: Path, /, **context: Any) -> bytes:
    """The template beside `module`. One that has no timeline extends frame.html."""
    frames = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    text = frames.from_string(module.with_suffix(".html").read_text("utf-8")).render(context)
    return text.encode(errors="replace")
