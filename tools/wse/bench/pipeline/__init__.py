"""The benchmark's CSL program, whose PEs do unlike things at unlike times, and its answer."""

import math
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim import Device
from waferlab.firmware.csl import Options, compile_layout
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import Rect
from waferlab.firmware.wse.arch import Arch
from waferlab.tools.speed.suite import Launch

LAYOUT = Path(__file__).with_name("layout.csl")
BATCH = 8  # numbers, as N in stage.csl
_CYCLES_PER_BATCH = 470  # for which a PE is awake, roughly
_WORD = (1 << 32) - 1


class Pipeline:
    """With as many batches as make about `work` busy tile-cycles."""

    def __init__(self, arch: Arch, mesh: tuple[int, int], work: int) -> None:
        (width, height), self.mesh = mesh, mesh
        self._batches = max(1, work // (width * height * _CYCLES_PER_BATCH))
        self.words = BATCH * self._batches
        options = Options(arch=arch, params={"width": width, "height": height})
        self._program = compile_layout(LAYOUT, options).program
        self._expected = np.array([self._digests(y) for y in range(height)], np.uint32)

    def run_tiled(self, threads: int, lanes: int | None = None) -> Launch:
        height = self.mesh[1]
        with Device(self._program, threads=threads, lanes=lanes, max_cycles=None) as device:
            device.write("batches", np.array([self._batches], np.uint32))
            seeds = np.arange(height, dtype=np.uint32).reshape(height, 1, 1)
            device.write("seed", seeds, Rect(0, 0, 1, height))
            before = _awake_cycles(device)
            device.launch("export.start", wait=False)
            start = time.perf_counter()
            cycles = device.wait() or 0
            seconds = time.perf_counter() - start
            busy = np.minimum(_awake_cycles(device) - before, cycles)
            if not np.array_equal(device.read("digest", np.uint32)[..., 0], self._expected):
                raise RunError("the CSL pipeline's digests are wrong")
        return Launch(cycles, int(busy.sum()), seconds)

    def _digests(self, y: int) -> list[int]:
        seed, digests = y, [0] * self.mesh[0]
        for _ in range(self._batches):
            batch = [(seed := seed * 1664525 + 1013904223 & _WORD) >> 20 for _ in range(BATCH)]
            for x, digest in enumerate(digests):
                worked = _worked((x + 2 * y) % 5, batch)
                batch = [(digest := digest * 31 + each & _WORD) >> 8 & 0xFFF for each in worked]
                digests[x] = digest
        return digests


def _awake_cycles(device: Device) -> NDArray[np.int64]:
    return device.events()["awake_cycles"].astype(np.int64)


def _worked(work: int, batch: list[int]) -> list[int]:
    """No float here is ever rounded."""
    match work:
        case 0:
            return sorted(batch)
        case 1:
            return [
                *(batch[at] + math.gcd(batch[at], batch[~at] & 0x3F) for at in (0, 1)),
                *batch[2:],
            ]
        case 2:
            return [each + _halved(each) for each in batch]
        case 3:
            return [3 * each * (1 + (batch[0] & 15)) for each in batch]
    # Each bit is added once for itself, and once for each set bit below it.
    return [
        each + sum(each >> bit << bit for bit in range(12) if each >> bit & 1) for each in batch
    ]


def _halved(value: float) -> int:
    while value > 256:
        value = value / 2 + 1
    return int(value)
