"""A training step on whole wafers: the batch that fits, and the time that it takes."""

import math
from dataclasses import replace
from typing import Any

from waferlab.cosim.wse.cluster.estimate import Resource
from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.firmware.errors import InputError
from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.streaming.firmware import first_free
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.steps import beats
from waferlab.tools.wse.training.timing import Timing
from waferlab.tools.wse.training.workload import Planned, Workload


class Predictor:
    def __init__(self, workload: Workload, settings: ClusterSettings) -> None:
        assert settings.mesh
        self._settings, self._target = settings, Target(settings.arch, *settings.mesh)
        self._plans: dict[tuple[Workload, int], Planned] = {}
        ways = [replace(workload, recompute=each) for each in (False, True)]
        self.largest = [found for way in ways if (found := self._largest(way))]
        if not self.largest:
            used = min(self._planned(way, 1).plan.bytes_used for way in ways)
            has, (width, height) = settings.arch.sram_bytes, settings.mesh
            raise InputError(
                f"even one sequence of {workload.sequence:,} tokens does not fit on "
                f"{width}x{height} PEs: each needs {used:,} bytes and has {has:,}. "
                "Give a shorter --sequence"
            )

    @property
    def parameters(self) -> int:
        return sum(map(math.prod, self._planned(self.largest[0], 1).weights.values()))

    def predict(self, timing: Timing, wafers: int, batch: int | None) -> dict[str, Any]:
        """With or without recomputation, whichever is quicker. By default the wafers are full."""
        ways = [self._step(timing, most, wafers, batch) for most in self.largest]
        return max(ways, key=lambda way: way["tokens_per_second"])

    def _step(
        self, timing: Timing, most: Workload, wafers: int, batch: int | None
    ) -> dict[str, Any]:
        batch = batch or wafers * most.samples
        passes = share(batch, wafers * most.samples)
        workload = replace(most, samples=share(batch, wafers * passes))
        planned, settings = self._planned(workload, wafers), replace(self._settings, wafers=wafers)
        alone, updated = planned.forecast(timing, settings)
        cycles = updated.cycles + (passes - 1) * alone.cycles
        parts = {
            each: max(0, updated.critical[each] + (passes - 1) * alone.critical[each])
            for each in Resource
        }
        multiply_adds = passes * sum(each.multiply_adds for each in planned.costs)
        lanes = beats.width(settings.arch, "fmachs" if most.precision.is_half else "fmacs")
        peak = cycles * lanes * self._target.width * self._target.height
        seconds = cycles / settings.hertz
        return {
            "systems": wafers,
            "batch": batch,
            "passes": passes,
            "samples_per_pass": workload.samples,
            "recompute": workload.recompute,
            "sram_bytes": planned.plan.bytes_used,
            "cycles": round(cycles),
            "seconds": seconds,
            "tokens_per_second": batch * most.sequence / seconds,
            "utilisation": multiply_adds / peak,
            "bottleneck": str(max(parts, key=parts.__getitem__)),
            "critical_path": {
                str(each): part / sum(parts.values()) for each, part in parts.items()
            },
        }

    def _planned(self, workload: Workload, wafers: int) -> Planned:
        if (key := (workload, min(wafers, 2))) not in self._plans:
            self._plans[key] = Planned(workload, replace(self._target, wafers=key[1]))
        return self._plans[key]

    def _largest(self, workload: Workload) -> Workload | None:
        """With the most samples that fit a wafer, among powers of two."""
        arch, found = self._target.arch, None
        while all(self._planned(workload, wafers).fits for wafers in (1, 2)):
            found, code = workload, first_free(arch)
            tensors = max(self._planned(workload, each).plan.bytes_used for each in (1, 2)) - code
            # Memory grows no faster than the batch, so these sizes need no trying.
            doublings = max(1, int(math.log2((arch.sram_bytes - code) / tensors)))
            workload = replace(workload, samples=workload.samples << doublings)
        return found
