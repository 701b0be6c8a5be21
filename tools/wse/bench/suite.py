"""The benchmark's cases, and the ratios between them."""

from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any, NamedTuple

from waferlab.cosim.rtl import announced, export_verilog
from waferlab.firmware.errors import RunError
from waferlab.firmware.wse.arch import Arch
from waferlab.hdl.wse.mesh import Mesh
from waferlab.tools.wse.bench import baselines
from waferlab.tools.wse.bench.baselines import Baseline
from waferlab.tools.wse.bench.pipeline import Pipeline
from waferlab.tools.wse.bench.workload import Launch, Workload

Size = tuple[int, int]

# How to build each, and by how much its launch is shortened so that it too takes seconds.
_BASELINES = {
    "stock_cocotb": (baselines.stock_cocotb, 400),
    "flat_verilator": (baselines.flat_verilator, 20),
}
# The first case's rate over the second's.
_RATIOS = {
    "vs_stock_cocotb": ("tiled_small", "stock_cocotb"),
    "vs_flat_verilator": ("tiled_small", "flat_verilator"),
    "thread_speedup": ("tiled_medium_two_threads", "tiled_medium"),
    "large_mesh_ratio": ("tiled_large_two_threads", "tiled_medium_two_threads"),
    "csl_lane_speedup": ("tiled_csl", "tiled_csl_one_lane"),
}


class Case(NamedTuple):
    workload: Workload | Pipeline
    threads: int
    run: Callable[[], Launch]


def make_cases(
    arch: Arch,
    small: Size,
    medium: Size,
    large: Size,
    mixed: Size,
    work: int,
    skipped: Collection[str],
) -> dict[str, Case]:
    """Build whatever the cache lacks. `work` is about the busy tile-cycles of a tiled launch."""
    middling, pipeline = Workload(arch, medium, work), Pipeline(arch, mixed, work)
    cases = {
        "tiled_small": _tiled(Workload(arch, small, work), 1),
        "tiled_medium": _tiled(middling, 1),
        "tiled_medium_two_threads": _tiled(middling, 2),
        # Longer, since its streams take hundreds of cycles to cross it.
        "tiled_large_two_threads": _tiled(Workload(arch, large, 2 * work), 2),
        "tiled_one_pe": _tiled(Workload(arch, (1, 1), work // 10), 1),
        "tiled_csl": Case(pipeline, 1, lambda: pipeline.run_tiled(1)),
        "tiled_csl_one_lane": Case(pipeline, 1, lambda: pipeline.run_tiled(1, lanes=1)),
    }
    for name, (build, shortening) in _BASELINES.items():
        if name not in skipped:
            workload = Workload(arch, small, work // shortening)
            mesh = Mesh(arch, *small, trace=False)
            design = export_verilog(mesh, asserts=False)  # as the tiled engine has none
            cases[name] = replayed(name, build(design, mesh.manifest), workload)
    return cases


def _tiled(workload: Workload, threads: int) -> Case:
    return Case(workload, threads, lambda: workload.run_tiled(threads))


def replayed(name: str, baseline: Baseline, workload: Workload) -> Case:
    """A case that fails unless the baseline agrees with the tiled engine on the same program."""
    tiled, recording = workload.run_tiled(1), workload.record()

    def run() -> Launch:
        outcome = baseline(recording.script)
        if outcome.cycles != tiled.cycles:
            raise RunError(
                f"the launch took {outcome.cycles:,} cycles on {name}, "
                f"but {tiled.cycles:,} on the tiled engine"
            )
        if outcome.replies != recording.replies:
            raise RunError(f"{name} and the tiled engine gave the host different answers")
        return Launch(outcome.cycles, tiled.busy_tile_cycles, outcome.seconds)

    return Case(workload, 1, run)


def measure(cases: dict[str, Case], repeats: int) -> dict[str, Any]:
    """Cases take turns, so that a noisy spell falls on them all, and each keeps its best."""
    launches: dict[str, list[Launch]] = {name: [] for name in cases}
    for repeat in range(1, repeats + 1):
        with announced(f"round {repeat} of {repeats}"):
            for name, case in cases.items():
                launches[name].append(case.run())
    best = {name: max(each, key=attrgetter("rate")) for name, each in launches.items()}
    return {
        **{
            ratio: best[ours].rate / best[other].rate if other in best else None
            for ratio, (ours, other) in _RATIOS.items()
        },
        "busy_tile_cycles_per_second": best["tiled_medium_two_threads"].rate,
        "bytes_per_tile": best["tiled_large_two_threads"].bytes_per_tile,
        "cases": {
            name: {
                "mesh": "{}x{}".format(*case.workload.mesh),
                "threads": case.threads,
                "words": case.workload.words,
                "cycles": best[name].cycles,
                "busy_tile_cycles": best[name].busy_tile_cycles,
                "seconds": [launch.seconds for launch in launches[name]],
                "busy_tile_cycles_per_second": best[name].rate,
            }
            for name, case in cases.items()
        },
    }
