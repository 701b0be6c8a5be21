"""The report of a run, as one page."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from waferlab.cosim.record.page import render
from waferlab.cosim.record.timeline import Timeline
from waferlab.cosim.sunway.record.activity import WORDS, State
from waferlab.cosim.sunway.record.profile import IN_FLIGHT, LEVELS, Profile
from waferlab.cosim.sunway.record.roofline import roofline
from waferlab.firmware.sunway.cores import Role

_LINES_SHOWN = {Role.CPE: 20, Role.MPE: 12}
_FLIGHT = "#1d4f91"
_SHADES = {
    State.IDLE: "#f1f1f1",
    State.COMPUTING: "#7cc596",
    State.DMA: "#8fc1ee",
    State.MEMORY: "#f2946f",
    State.MESSAGE: "#f5cf6b",
    State.BARRIER: "#c7a0e0",
    State.CPES: "#b9b9b9",
    State.FLAG: "#f1a9cb",
    State.HOST: "#b5ab72",
    State.HALTED: "#ff5252",
}


def page(
    profile: Profile, timeline: Timeline, titles: list[str], end: int, failure: str, ranks: int
) -> bytes:
    """`titles` are those of all the cores, and `end` is the cycle after the last."""
    works = {"the whole run": profile.whole, "the CPEs, while any runs": profile.of_cpes}
    counts = {Role.MPE: profile.chosen[profile.cpes :], Role.CPE: profile.chosen[: profile.cpes]}
    roles = [
        {"name": role.name, "count": int(chosen.sum()), "cycles": profile.cycles(role).tolist()}
        | {"lines": [(line, n.tolist()) for line, n in profile.lines(role)[: _LINES_SHOWN[role]]]}
        for role, chosen in counts.items()
        if chosen.any() and profile.whole.cycles
    ]
    states = [(WORDS[each], _SHADES[each]) for each in State]
    overview = {
        "first": profile.window.start,
        "cycles": profile.whole.cycles,
        "width": profile.levels.width,
        "parts": [*states, ("has a DMA in flight", _FLIGHT), ("is in use", "#666")],
        "rows": [*_rows(profile, titles)],
    }
    return render(
        Path(__file__),
        timeline,
        end,
        {"overview": overview},
        _shade,
        plan=profile.floorplan,
        profile=profile,
        failure=failure,
        ranks=ranks,
        roles=roles,
        states=states,
        legend=overview["parts"],
        roofline=roofline(profile.floorplan, works),
    )


def _shade(text: str) -> str:
    return next((_SHADES[each] for each in State if text.startswith(WORDS[each])), "#6f9bd1")


def _rows(profile: Profile, titles: list[str]) -> Iterator[dict[str, Any]]:
    """Each has the percentages of each bin, for those parts of the overview that it shows."""
    plan, cycles = profile.floorplan, profile.whole.cycles
    lengths = np.diff(profile.levels.ends(cycles), prepend=0)
    shares = np.rint(100 * profile.levels.areas(cycles) / lengths).astype(int)
    most = max(plan.arch.dram_read_rate, plan.arch.dram_write_rate) / 1000
    uses = np.rint(100 * profile.traffic.sums(cycles) / lengths / most).clip(max=100).astype(int)
    for group in range(plan.groups):
        for tile in (profile.cpes + group, *range(group * plan.cpes, (group + 1) * plan.cpes)):
            if profile.chosen[tile]:
                own = shares[tile * LEVELS : (tile + 1) * LEVELS]
                parts = {n: own[n].tolist() for n in range(1, IN_FLIGHT + 1) if own[n].any()}
                yield {"label": titles[tile], "parts": parts}
        label = f"rank {group} DRAM" if plan.groups > 1 else "DRAM"
        yield {"label": label, "parts": {LEVELS: uses[group].tolist()}}
