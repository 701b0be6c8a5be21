"""The benchmark's cases, and the ratios between them."""

from collections.abc import Collection
from functools import partial

from waferlab.cosim.machine import Size
from waferlab.cosim.rtl import export_verilog
from waferlab.firmware.wse.arch import Arch
from waferlab.hdl.wse.mesh import Mesh
from waferlab.tools.speed.suite import Case, Headline, Launch, Suite, agreed, rate, ratio
from waferlab.tools.wse.bench import baselines
from waferlab.tools.wse.bench.baselines import Baseline
from waferlab.tools.wse.bench.pipeline import Pipeline
from waferlab.tools.wse.bench.workload import Workload

# How to build each, and by how much its launch is shortened so that it too takes seconds.
_BASELINES = {
    "stock_cocotb": (baselines.stock_cocotb, 400),
    "flat_verilator": (baselines.flat_verilator, 20),
}
HEADLINES = {
    "vs_stock_cocotb": ratio("tiled_small", "stock_cocotb", ".1f"),
    "vs_flat_verilator": ratio("tiled_small", "flat_verilator"),
    "thread_speedup": ratio("tiled_medium_two_threads", "tiled_medium"),
    "large_mesh_ratio": ratio("tiled_large_two_threads", "tiled_medium_two_threads"),
    "csl_lane_speedup": ratio("tiled_csl", "tiled_csl_one_lane"),
    "busy_tile_cycles_per_second": rate("tiled_medium_two_threads"),
    "bytes_per_tile": Headline(
        ("tiled_large_two_threads",), lambda launch: launch.counts["bytes_per_tile"], ","
    ),
}


def make_suite(
    arch: Arch,
    small: Size,
    medium: Size,
    large: Size,
    mixed: Size,
    work: int,
    skipped: Collection[str],
) -> Suite:
    """Build whatever the cache lacks. `work` is about the busy tile-cycles of a tiled launch."""
    middling, pipeline = Workload(arch, medium, work), Pipeline(arch, mixed, work)
    cases = {
        "tiled_small": _tiled(Workload(arch, small, work), 1),
        "tiled_medium": _tiled(middling, 1),
        "tiled_medium_two_threads": _tiled(middling, 2),
        # Longer, since its streams take hundreds of cycles to cross it.
        "tiled_large_two_threads": _tiled(Workload(arch, large, 2 * work), 2),
        "tiled_one_pe": _tiled(Workload(arch, (1, 1), work // 10), 1),
        "tiled_csl": _tiled(pipeline, 1),
        "tiled_csl_one_lane": _tiled(pipeline, 1, lanes=1),
    }
    for name, (build, shortening) in _BASELINES.items():
        if name not in skipped:
            workload = Workload(arch, small, work // shortening)
            mesh = Mesh(arch, *small, trace=False)
            design = export_verilog(mesh, asserts=False)  # as the tiled engine has none
            cases[name] = replayed(name, build(design, mesh.manifest), workload)
    return Suite("traffic", cases, HEADLINES)


def _tiled(workload: Workload | Pipeline, threads: int, **options: int) -> Case:
    run = partial(workload.run_tiled, threads, **options)
    return Case(workload.mesh, threads, {"words": workload.words}, run)


def replayed(name: str, baseline: Baseline, workload: Workload) -> Case:
    """A case that fails unless the baseline agrees with the tiled engine on the same program."""
    tiled, recording = workload.run_tiled(1), workload.record()

    def run() -> Launch:
        cycles, seconds, replies = baseline(recording.script)
        return agreed(name, tiled, cycles, seconds, same_answer=replies == recording.replies)

    return _tiled(workload, 1)._replace(run=run)
