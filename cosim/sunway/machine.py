"""The Sunway machine, as the tools see it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from waferlab.cosim.machine import Device, Machine, Size, System, Widths
from waferlab.cosim.run.fuzzing import Fuzzer
from waferlab.cosim.sunway.record.network import Buses
from waferlab.firmware.sunway import systems
from waferlab.firmware.sunway.arch import LANES, PRESETS, Arch
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.memory_map import WORD_BYTES

if TYPE_CHECKING:
    from waferlab.firmware.sunway.program import Program
    from waferlab.hdl.lib.component import Component


class Sunway(Machine[Arch]):
    """Every command imports this, so the heavy parts are imported only when they are asked for."""

    name = "Sunway"
    presets = PRESETS
    kernels = Path(systems.__file__).with_name("kernels")
    network = Buses()
    systems = systems.SYSTEMS
    mesh_noun = "core group"
    export_page = Path(__file__).with_name("ports.md")
    max_cycles = None  # real programs run for many millions
    fits_fpga = False  # each core has all the code in a memory of its own

    def device(self, program: "Program", **options: Any) -> Device:
        from waferlab.cosim.sunway.device import Device

        return Device(program, **options)

    def tile(self, arch: Arch) -> "Component":
        from waferlab.hdl.sunway.cpe import Cpe

        return Cpe(arch, trace=False)

    def mesh(self, arch: Arch, size: Size) -> "Component":
        from waferlab.hdl.sunway.chip import Chip

        return Chip(Floorplan(arch, *size), trace=False)

    def system_like(self, arch: Arch) -> System:
        return self.systems["sw26010-group"]

    def largest_mesh(self, arch: Arch) -> Size:
        return arch.columns, arch.rows

    def widths(self, arch: Arch) -> Widths:
        return Widths(LANES, WORD_BYTES, WORD_BYTES)

    def fuzzer(self, arch: Arch, size: Size, *, back_to_back: bool) -> Fuzzer:
        from waferlab.cosim.sunway.fuzzing import SunwayFuzzer

        return SunwayFuzzer(arch, size)

    def reference_page(self) -> str:
        from waferlab.firmware.sunway import reference

        return reference.page()
