"""The benchmark's cases, and the ratios between them."""

from collections.abc import Collection
from functools import partial

from waferlab.cosim.machine import Size
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import FACE_SIDE, TILE_SIDE
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.kernel import FIDELITIES
from waferlab.firmware.tensix.kernels import gemm, traffic
from waferlab.tools.speed.suite import Case, Headline, Launch, Suite, agreed, rate, ratio
from waferlab.tools.tensix.bench.flat import Baseline, flat_verilator
from waferlab.tools.tensix.bench.workload import Workload

_FLAT = "flat_verilator"
# By how much a launch is shortened, so that a slower simulation too takes only seconds.
_FEW_WORKERS, _BASELINE = 10, 200
_TILES_PER_WORD = 8  # the busy tile-cycles of each word that a worker sends, roughly
_BLOCK = 4 * TILE_SIDE  # the side of a worker's share of the product
_MOST_DEPTH = 4096  # which bounds the matrices' size

HEADLINES = {
    "vs_flat_verilator": ratio("traffic_small", _FLAT),
    "thread_speedup": ratio("traffic_two_threads", "traffic"),
    "gemm_thread_speedup": ratio("gemm_two_threads", "gemm"),
    "busy_tile_cycles_per_second": rate("traffic_two_threads"),
    "busy_worker_cycles_per_second": Headline(
        ("traffic_two_threads",), lambda each: each.counts["worker_cycles"] / each.seconds, ",.0f"
    ),
}


def make_suite(arch: Arch, small: Size, medium: Size, work: int, skipped: Collection[str]) -> Suite:
    """Build whatever the cache lacks. `work` is about the busy tile-cycles of a tiled launch."""
    streams, product = streaming(arch, medium, work), _multiplying(arch, medium, work)
    cases = {
        "traffic": _tiled(streams, 1),
        "traffic_two_threads": _tiled(streams, 2),
        "gemm": _tiled(product, 1),
        "gemm_two_threads": _tiled(product, 2),
        "gemm_one_worker": _tiled(_multiplying(arch, (1, 1), work // _FEW_WORKERS), 1),
        "traffic_small": _tiled(streaming(arch, small, work // _FEW_WORKERS), 1),
    }
    if _FLAT not in skipped:
        baseline = flat_verilator(Floorplan(arch, *small))
        cases[_FLAT] = replayed(baseline, streaming(arch, small, work // _BASELINE))
    columns = {"cycles_per_second": lambda launch: launch.cycles / launch.seconds}
    return Suite("traffic and gemm", cases, HEADLINES, columns)


def streaming(arch: Arch, mesh: Size, work: int) -> Workload:
    words = work // (mesh[0] * mesh[1] * _TILES_PER_WORD)
    return Workload(traffic.KERNEL, arch, mesh, {"words": min(max(words, 1), traffic.MOST_WORDS)})


def _multiplying(arch: Arch, mesh: Size, work: int) -> Workload:
    """So deep that the matrix units' own cycles are a quarter of the `work`."""
    layer = _BLOCK**2 * TILE_SIDE * FIDELITIES["hifi4"] // (arch.matrix_rows * FACE_SIDE**2)
    depth = TILE_SIDE * max(work // (4 * mesh[0] * mesh[1] * layer), 1)
    return Workload(gemm.KERNEL, arch, mesh, {"block": _BLOCK, "depth": min(depth, _MOST_DEPTH)})


def _tiled(workload: Workload, threads: int) -> Case:
    return Case(workload.mesh, threads, workload.settings, partial(workload.run_tiled, threads))


def replayed(baseline: Baseline, workload: Workload) -> Case:
    """A case that fails unless the baseline takes the engine's cycles and leaves its memories."""
    tiled, script, after = workload.record()

    def run() -> Launch:
        cycles, seconds, memories = baseline(script)
        return agreed(_FLAT, tiled, cycles, seconds, same_answer=memories == after)

    return _tiled(workload, 1)._replace(run=run)
