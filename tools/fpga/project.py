"""A mesh on a board: its project files, and its netlist."""

import shutil
from pathlib import Path
from typing import Any

from waferlab.cosim.rtl import announced
from waferlab.cosim.rtl.asserts import WithoutAsserts
from waferlab.firmware.presets import Preset
from waferlab.hdl.boards.platforms import Pins, Target
from waferlab.tools.fpga import yosys
from waferlab.tools.fpga.fit import Fit
from waferlab.tools.machines import (
    machine_of,
)


def project(
    target: Target, arch: Preset, mesh: tuple[int, int], *, analyser: bool = True
) -> dict[str, Any]:
    """The files that Amaranth's platform writes: the top, its pins, and the vendor's scripts."""
    platform, board = target.platform(), machine_of(arch).board(arch, mesh, analyser=analyser)
    for name, text in yosys.pe_sources(arch).items():
        platform.add_file(name, text)
    top = WithoutAsserts(Pins(board, target))
    return dict(platform.prepare(top, name="top", emit_src=False).files)


def synthesise(
    target: Target, arch: Preset, mesh: tuple[int, int], work: Path, *, analyser: bool = True
) -> None:
    """Leave `top.json` and `top.lpf` in `work`. The PE is synthesised once, and then copied."""
    bridge = machine_of(arch).bridge(analyser=analyser)
    pe = yosys.synthesised(f"a PE of {arch.name}", yosys.pe_sources(arch))
    assert target.capacity
    Fit(yosys.resources(yosys.cells_of_modules(pe)["pe"]), bridge, target.capacity, mesh).check()
    for name, data in project(target, arch, mesh, analyser=analyser).items():
        (work / name).write_bytes(data.encode() if isinstance(data, str) else data)
    shutil.copy(pe / "netlist.il", work / "pe.il")
    commands = ["read_verilog -lib pe.v", "read_rtlil top.il", f"{yosys.SYNTHESISE} -top top"]
    commands += ["delete =pe", "read_rtlil pe.il", "hierarchy -top top", "write_json top.json"]
    with announced("synthesising the bridge"):
        yosys.run_yosys(work, "top", commands)
