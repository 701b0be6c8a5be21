"""The Tensix machine, as the tools see it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from waferlab.cosim.machine import Device, Machine, Size, System, Widths
from waferlab.cosim.run.fuzzing import Fuzzer
from waferlab.cosim.tensix.record.network import Nocs
from waferlab.firmware.tensix import systems
from waferlab.firmware.tensix.arch import PRESETS, Arch
from waferlab.firmware.tensix.commands import FACE_SIDE
from waferlab.firmware.tensix.cores import WORD_BYTES
from waferlab.firmware.tensix.flits import FLIT_BYTES
from waferlab.firmware.tensix.floorplan import Floorplan

if TYPE_CHECKING:
    from waferlab.firmware.tensix.program import Program
    from waferlab.hdl.lib.component import Component


class Tensix(Machine[Arch]):
    """Every command imports this, so the heavy parts are imported only when they are asked for."""

    name = "Tensix"
    presets = PRESETS
    kernels = Path(systems.__file__).with_name("kernels")
    network = Nocs()
    systems = systems.SYSTEMS
    export_page = Path(__file__).with_name("ports.md")
    max_cycles = None  # real programs run for many millions
    fits_fpga = False  # a worker's L1 alone is three times the largest ECP5's memory

    def device(self, program: "Program", **options: Any) -> Device:
        from waferlab.cosim.tensix.device import Device

        return Device(program.floorplan, **options)

    def tile(self, arch: Arch) -> "Component":
        from waferlab.hdl.tensix.worker import Worker

        return Worker(arch, trace=False)

    def mesh(self, arch: Arch, size: Size) -> "Component":
        from waferlab.hdl.tensix.chip import Chip

        return Chip(Floorplan(arch, *size), trace=False)

    def system_like(self, arch: Arch) -> System:
        return self.systems["n150"]

    def largest_mesh(self, arch: Arch) -> Size:
        return len(arch.worker_columns), len(arch.worker_rows)

    def widths(self, arch: Arch) -> Widths:
        return Widths(arch.matrix_rows * FACE_SIDE**2, WORD_BYTES, FLIT_BYTES)

    def fuzzer(self, arch: Arch, size: Size, *, back_to_back: bool) -> Fuzzer:
        from waferlab.cosim.tensix.fuzzing import TensixFuzzer

        return TensixFuzzer(arch, size, back_to_back=back_to_back)

    def reference_page(self) -> str:
        from waferlab.firmware.tensix import reference

        return reference.page()
