"""The WSE, as the tools see it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from waferlab.cosim.machine import Bridge, Machine, Size, System, Widths
from waferlab.cosim.run.fuzzing import Fuzzer
from waferlab.cosim.wse.device import Device
from waferlab.cosim.wse.fuzzing import WseFuzzer
from waferlab.cosim.wse.record.network import Fabric
from waferlab.firmware.wse import kernels, reference
from waferlab.firmware.wse.arch import PRESETS, Arch
from waferlab.firmware.wse.bridge import MOST_EDGES
from waferlab.firmware.wse.fabric import WAVELET
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.random_programs import random_arch
from waferlab.firmware.wse.systems import SYSTEMS

if TYPE_CHECKING:
    from waferlab.hdl.lib.component import Component


class Wse(Machine[Arch]):
    """The RTL is imported only when it is asked for, since the model needs no Amaranth."""

    name = "WSE"
    presets = tuple(PRESETS.values())
    kernels = Path(kernels.__file__).parent
    network = Fabric()
    systems = SYSTEMS
    export_page = Path(__file__).with_name("ports.md")
    split_blocks = ("tensor",)

    def device(self, program: Program, **options: Any) -> Device:
        return Device(program, **options)

    def tile(self, arch: Arch) -> "Component":
        from waferlab.hdl.wse.tile import Tile

        return Tile(arch)

    def mesh(self, arch: Arch, size: Size) -> "Component":
        from waferlab.hdl.wse.mesh import Mesh

        return Mesh(arch, *size, trace=False, probe=True)

    def board(self, arch: Arch, size: Size, *, analyser: bool = True) -> "Component":
        from waferlab.hdl.wse.board.board import Board
        from waferlab.hdl.wse.board.mesh import BoardMesh

        return Board(BoardMesh(arch, *size), analyser=analyser)

    def bridge(self, *, analyser: bool = True) -> Bridge:
        from waferlab.hdl.boards.platforms import Resources

        # Fitted to 1x1, 2x2 and 3x2 of tiny. More colors take a little more.
        if analyser:
            fixed, per_pe = Resources(1360, 1020, 6, 0), Resources(168, 396, 10, 0)
        else:
            fixed, per_pe = Resources(1190, 870, 2, 0), Resources(48, 21, 0, 0)
        # A row has the most edge links for its PEs.
        return Bridge(fixed, per_pe, most_pes=MOST_EDGES // 2 - 1)

    def system_like(self, arch: Arch) -> System:
        return SYSTEMS[f"cs{arch.generation}"]

    def widths(self, arch: Arch) -> Widths:
        return Widths(arch.lanes, arch.word_bytes, WAVELET.widths["payload"] // 8)

    def fuzzer(self, arch: Arch, size: Size, *, back_to_back: bool) -> Fuzzer:
        return WseFuzzer(arch, size, back_to_back=back_to_back)

    def random_preset(self, number: int) -> Arch:
        return random_arch(number)

    def reference_page(self) -> str:
        return reference.page()
