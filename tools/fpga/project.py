"""A mesh on a board: its project files, and its netlist."""

import math
import shutil
from pathlib import Path
from typing import Any

from waferlab.cosim.rtl import announced
from waferlab.cosim.rtl.asserts import WithoutAsserts
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.bridge import MOST_EDGES
from waferlab.hdl.boards.platforms import Pins, Resources, Target
from waferlab.hdl.wse.board.board import Board
from waferlab.hdl.wse.mesh import Mesh
from waferlab.tools.fpga import yosys

_BRIDGE = Resources(2600, 900, 2, 0)  # about
_KINDS = ("LUTs", "flip-flops", "block RAMs", "multipliers")


def project(target: Target, arch: Arch, mesh: tuple[int, int]) -> dict[str, Any]:
    """The files that Amaranth's platform writes: the top, its pins, and the vendor's scripts."""
    platform, board = target.platform(), Board(Mesh(arch, *mesh, trace=False))
    for name, text in yosys.pe_sources(arch).items():
        platform.add_file(name, text)
    top = WithoutAsserts(Pins(board, target))
    return dict(platform.prepare(top, name="top", emit_src=False).files)


def synthesise(target: Target, arch: Arch, mesh: tuple[int, int], work: Path) -> None:
    """Leave `top.json` and `top.lpf` in `work`. The PE is synthesised once, and then copied."""
    pe = yosys.synthesised(f"a PE of {arch.name}", yosys.pe_sources(arch))
    assert target.capacity
    check_fit(yosys.resources(yosys.cells_of_modules(pe)["pe"]), target.capacity, mesh)
    for name, data in project(target, arch, mesh).items():
        (work / name).write_bytes(data.encode() if isinstance(data, str) else data)
    shutil.copy(pe / "netlist.il", work / "pe.il")
    commands = ["read_verilog -lib pe.v", "read_rtlil top.il", f"{yosys.SYNTHESISE} -top top"]
    commands += ["delete =pe", "read_rtlil pe.il", "hierarchy -top top", "write_json top.json"]
    with announced("synthesising the bridge"):
        yosys.run_yosys(work, "top", commands)


def check_fit(pe: Resources, capacity: Resources, mesh: tuple[int, int]) -> None:
    most, kind, each, there = min(
        ((there - bridge) // each, kind, each, there)
        for kind, each, there, bridge in zip(_KINDS, pe, capacity, _BRIDGE, strict=True)
        if each
    )
    most = min(most, MOST_EDGES // 2 - 1)
    if math.prod(mesh) <= most:
        return
    advice = "not even one would"
    if most > 0:
        height = max(rows for rows in range(1, math.isqrt(most) + 1) if most % rows == 0)
        advice = f"the largest mesh that would is {most // height}x{height}"
    raise InputError(
        f"{mesh[0]}x{mesh[1]} PEs do not fit, as each takes {each:,} of the {there:,} {kind}; "
        f"{advice}"
    )
