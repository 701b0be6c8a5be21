"""Cerebras's wafers and systems as published: nothing here is measured."""

from dataclasses import dataclass

from waferlab.firmware.wse.arch import WSE2, WSE3, Arch

WAFER_MM2 = 46_225
DIES = (12, 7)


@dataclass(frozen=True)
class System:
    """The figures are one wafer's. `arch` is the preset that stands for its tile."""

    name: str
    wafer: str
    arch: Arch
    fabric: tuple[int, int]  # the PEs that a program can have
    cores: int
    sram_bytes: float
    memory_bytes_per_second: float
    fabric_bits_per_second: float
    clock_ghz: float | None = None
    dense_f16_flops: float | None = None  # a tenth of the "sparse" figure, by their convention
    wafers: int = 1


SYSTEMS = {
    each.name: each
    for each in (
        System("cs1", "WSE-1", WSE2, (602, 595), 400_000, 18e9, 9e15, 100e15),
        System("cs2", "WSE-2", WSE2, (757, 996), 850_000, 40e9, 20e15, 220e15, 1.1, 7.5e15),
        System("cs3", "WSE-3", WSE3, (762, 1172), 900_000, 44e9, 21.6e15, 214e15, 1.4, 12.5e15),
        System(
            "cs4", "WSE-3 Turbo", WSE3, (762, 1172), 900_000, 44e9, 43.2e15, 428e15, 2.8, 25e15, 3
        ),
    )
}
