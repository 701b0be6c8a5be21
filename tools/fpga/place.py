"""From a netlist to a bitstream, with nextpnr."""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

from waferlab.cosim.rtl import announced, run_tool
from waferlab.cosim.rtl.commands import progress
from waferlab.firmware.outputs import save_outputs
from waferlab.firmware.presets import Preset
from waferlab.hdl.boards.platforms import CLOCK_HZ, Target
from waferlab.tools.fpga.progress import following, of_nextpnr
from waferlab.tools.fpga.project import synthesise
from waferlab.tools.fpga.yosys import tool

Report = dict[str, Any]

CELLS = {"luts": "TRELLIS_COMB", "ffs": "TRELLIS_FF", "brams": "DP16KD", "dsps": "MULT18X18D"}
_KEPT = ("top.lpf", "top.json", "top.log", "nextpnr.log", "nextpnr.json")
WRITTEN = (*_KEPT, "top.bit")
_MOST_STEPS = 800  # of the static placer, which needs about 600


class _Stuck(Exception):
    pass


def build(
    target: Target,
    arch: Preset,
    mesh: tuple[int, int],
    folder: Path,
    seed: int,
    *,
    analyser: bool = True,
) -> Report:
    platform, needed = target.platform(), CLOCK_HZ / 1e6
    place = [tool("nextpnr-ecp5"), platform._nextpnr_device_options[platform.device]]
    place += ["--package", platform._nextpnr_package_options[platform.package].upper()]
    place += ["--speed", platform.speed, "--json", "top.json", "--lpf", "top.lpf"]
    place += ["--freq", str(needed), "--seed", str(seed + 1)]
    place += ["--timing-allow-fail", "-q", "-l", "nextpnr.log", "--report", "nextpnr.json"]
    with tempfile.TemporaryDirectory(prefix="waferlab-") as name:
        work = Path(name)
        try:
            synthesise(target, arch, mesh, work, analyser=analyser)
            place_and_route([*place, "--textcfg", "top.config"], work)
        finally:
            kept = (work / each for each in _KEPT)
            save_outputs(folder, {path.name: path.read_bytes() for path in kept if path.exists()})
        report = figures(json.loads((work / "nextpnr.json").read_text()), needed)
        if report["ok"]:
            run_tool([tool("ecppack"), "--compress", "top.config", "top.bit"], folder=work)
            save_outputs(folder, {"top.bit": (work / "top.bit").read_bytes()})
            report["bitstream"] = str(folder / "top.bit")
    return report


def place_and_route(nextpnr: list[str], work: Path) -> None:
    """The static placer leaves a quarter less wire, and routing is then several times as quick.

    But on some designs it never parts the block RAMs, and it has no limit of its own.
    """
    log = work / "nextpnr.log"

    def watch() -> None:
        if log.exists() and f"iter={_MOST_STEPS} steplen" in log.read_text(errors="replace"):
            raise _Stuck

    with announced("placing and routing"), following(log, of_nextpnr):
        try:
            run_tool([*nextpnr, "--placer", "static"], folder=work, watch=watch)
        except _Stuck:
            progress("the placer is stuck, so another takes over. Routing will be slower")
            run_tool([*nextpnr, "--placer-heap-timingweight", "30"], folder=work)


def figures(found: dict[str, Any], needed_mhz: float) -> Report:
    """From nextpnr's report."""
    report: Report = {name: found["utilization"][cell]["used"] for name, cell in CELLS.items()}
    clocks = found["fmax"].values()
    fmax = min(clock["achieved"] for clock in clocks)
    report["ok"] = fmax >= needed_mhz and all(
        each["achieved"] >= each["constraint"] for each in clocks
    )
    report["fmax_mhz"] = math.floor(100 * fmax) / 100
    if not report["ok"]:
        report["failure"] = (
            f"it misses timing: {report['fmax_mhz']} MHz, and {needed_mhz:g} are needed, so no "
            "bitstream was written. nextpnr.log has the critical path"
        )
    return report
