"""The card that a script opens, and what it may ask of the open device."""

import enum
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from waferlab.cosim.run.options import from_environment
from waferlab.cosim.run.statistics import StatisticsFile
from waferlab.cosim.tensix.device import Device
from waferlab.cosim.tensix.sdk.checks import Missing, expect, refuse
from waferlab.cosim.tensix.sdk.cores import Core, CoreCoord, CoreGrid
from waferlab.cosim.tensix.sdk.specs import Shape
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.tensix import arch
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.program import Program

N150_SIDE = 8  # of the workers that the card offers


def n150(chip: arch.Arch) -> Floorplan:
    sides = len(chip.worker_columns), len(chip.worker_rows)
    return Floorplan(chip, *(min(side, N150_SIDE) for side in sides))


class Arch(enum.Enum):
    WORMHOLE_B0 = 2
    BLACKHOLE = 3


class DispatchCoreType(enum.Enum):
    WORKER = 0
    ETH = 1


class DispatchCoreAxis(enum.Enum):
    ROW = 0
    COL = 1


@dataclass
class DispatchCoreConfig:
    """It changes nothing, since no core of ours is set aside to dispatch programs."""

    type: DispatchCoreType | None = None
    axis: DispatchCoreAxis | None = None


def mesh_shape(*sides: int | Sequence[int]) -> Shape:
    """`MeshShape`, which takes its sides one by one or as a list."""
    return Shape(np.ravel(np.array(sides)))


class MeshDevice:
    """A mesh of one chip. `launch_cycles` is our own, and holds None for a launch on the model."""

    def __init__(self, floorplan: Floorplan) -> None:
        options = from_environment()
        self.floorplan = floorplan
        self.random = np.random.default_rng(options.get("seed", 0))
        self.launch_cycles: list[int | None] = []
        self.has_failed = False
        self._chip = Device(floorplan, **options).__enter__()
        self.allocator, self.is_open = self._chip.allocator, True

    @property
    def chip(self) -> Device:
        if not self.is_open:
            raise InputError("the device has been closed")
        return self._chip

    def launch(self, program: Program) -> None:
        try:
            self.launch_cycles.append(self.chip.launch(program))
        except (RunError, KeyboardInterrupt):
            self.has_failed = True
            raise

    def close(self) -> None:
        self.is_open = False
        self._chip.close()

    def id(self) -> int:
        return 0

    def get_num_devices(self) -> int:
        return 1

    def get_device_ids(self) -> list[int]:
        return [self.id()]

    def arch(self) -> Arch:
        return Arch.WORMHOLE_B0

    @property
    def core_grid(self) -> CoreGrid:
        return CoreGrid(x=self.floorplan.width, y=self.floorplan.height)

    def compute_with_storage_grid_size(self) -> CoreCoord:
        return CoreCoord(self.floorplan.width, self.floorplan.height)

    def dram_grid_size(self) -> CoreCoord:
        return CoreCoord(self.floorplan.arch.banks, 1)

    def worker_core_from_logical_core(self, logical_core: Core) -> CoreCoord:
        if (pe := CoreCoord(logical_core).pe) not in self.floorplan.workers:
            plan = self.floorplan
            raise InputError(f"the core {pe} is not among the {plan.width} x {plan.height} workers")
        return CoreCoord(self.floorplan.virtual(pe))

    def logical_core_from_worker_core(self, worker_core: Core) -> CoreCoord:
        for pe in self.floorplan.workers:
            if CoreCoord(worker_core) == self.floorplan.virtual(pe):
                return CoreCoord(pe)
        raise InputError(f"no worker has the NoC coordinates {CoreCoord(worker_core).pe}")

    def dram_core_from_logical_core(self, logical_core: Core) -> CoreCoord:
        bank, row = CoreCoord(logical_core).pe
        if row or bank >= self.floorplan.arch.banks:
            raise InputError(
                f"the DRAM's grid of {self.floorplan.arch.banks} x 1 lacks {bank, row}"
            )
        return CoreCoord(self.floorplan.bank(bank)[0])

    def enable_program_cache(self) -> None:
        """Kernels are cached by their contents, so a script's choice changes nothing."""

    clear_program_cache = disable_and_clear_program_cache = enable_program_cache

    def __getattr__(self, name: str) -> None:
        raise Missing(f"MeshDevice.{name} is not in waferlab's ttnn")

    def __repr__(self) -> str:
        plan = self.floorplan
        return f"MeshDevice({plan.arch.name}, {plan.width} x {plan.height} workers)"


class Card:
    """Each opening gives a new chip, and the statistics add up over all of them."""

    def __init__(self, floorplan: Floorplan) -> None:
        self.floorplan = floorplan
        self._device: MeshDevice | None = None
        self._statistics = StatisticsFile()
        self._launches: list[int | None] = []
        self._events: Counter[str] = Counter()

    def open_device(
        self,
        device_id: int = 0,
        *,
        l1_small_size: int = 0,
        trace_region_size: int = 0,
        num_command_queues: int = 1,
        dispatch_core_config: object = None,
        worker_l1_size: int = 0,
    ) -> MeshDevice:
        """A test that fails leaves its device open, and the next one gets a new device."""
        if device_id != 0:
            raise InputError(f"there is only the device 0, not {device_id!r}")
        if self._device and self._device.has_failed:
            self.close()
        self._device = self._device or MeshDevice(self.floorplan)
        return self._device

    def open_mesh_device(self, mesh_shape: Sequence[int] = (1, 1), **options: Any) -> MeshDevice:
        if prod(Shape(mesh_shape or ())) != 1:
            raise InputError(f"there is only one chip, and no mesh of {[*mesh_shape]}")
        refuse(offset=options.pop("offset", None))
        return self.open_device(*options.pop("physical_device_ids", ())[:1], **options)

    def close_device(self, device: MeshDevice) -> None:
        if expect("device", device, MeshDevice) is self._device:
            self.close()

    @contextmanager
    def manage_device(self, device_id: int = 0) -> Iterator[MeshDevice]:
        device = self.open_device(device_id)
        try:
            yield device
        finally:
            self.close_device(device)

    def close(self) -> None:
        device, self._device = self._device, None
        if device:
            try:
                if self._statistics.path and not device.has_failed:
                    self._save(device)
            finally:
                device.close()

    def _save(self, device: MeshDevice) -> None:
        self._launches += device.launch_cycles
        self._events.update(
            {name: n for name, n in device.chip.event_totals().items() if n is not None}
        )
        self._statistics.save(
            self._launches,
            tile_count=len(self.floorplan.workers),
            arch=self.floorplan.arch.name,
            backend=device.chip.backend,
            events=self._events,
        )


def synchronize_device(device: MeshDevice, cq_id: int | None = None) -> None:
    """A launch has always ended when `generic_op` returns."""
    expect("device", device, MeshDevice)
