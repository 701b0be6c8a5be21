"""The benchmark's cases, and the ratios between them."""

from collections.abc import Collection

from waferlab.cosim.machine import Size
from waferlab.firmware.sunway.arch import LANES, Arch
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.kernels import gemm, traffic
from waferlab.tools.speed.suite import Case, Headline, Launch, Suite, agreed, ratio
from waferlab.tools.sunway.bench.flat import Baseline, flat_verilator
from waferlab.tools.sunway.bench.workload import SERIAL_VALUES, Workload, built_in, serial

_FLAT = "flat_verilator"
# By how much a launch is shortened, so that a slower simulation too takes only seconds.
_TRAFFIC, _FEW_CORES, _BASELINE = 4, 20, 400
_BLOCK, _LAYER = 64, 32  # the side of a CPE's share of the product, and what its depth is made of
_MOST_DEPTH = 4096  # which bounds the matrices' size
_CYCLES_PER_MESSAGE, _CYCLES_PER_VALUE = 8, 12  # of `traffic` and of serial.c, roughly


def _core_rate(launch: Launch) -> float:
    return launch.counts["core_cycles"] / launch.seconds


HEADLINES = {
    "vs_flat_verilator": ratio("gemm_small", _FLAT),
    "mpe_vs_flat_verilator": ratio("mpe_small", f"{_FLAT}_mpe"),
    "thread_speedup": ratio("gemm_two_threads", "gemm"),
    "mpe_thread_speedup": ratio("mpe_two_threads", "mpe"),
    "core_cycles_per_second": Headline(("gemm_two_threads",), _core_rate, ",.0f"),
    "mpe_cycles_per_second": Headline(("mpe",), _core_rate, ",.0f"),
}


def make_suite(arch: Arch, small: Size, medium: Size, work: int, skipped: Collection[str]) -> Suite:
    """Build whatever the cache lacks. `work` is about the busy core-cycles of the case `gemm`."""
    words = min(_share(work // _TRAFFIC, medium, _CYCLES_PER_MESSAGE), traffic.MOST_WORDS)
    workloads = {
        "gemm": multiplying(arch, medium, work),
        "traffic": built_in(traffic.KERNEL, arch, medium, words=words),
        "mpe": alone(arch, medium, work // _FEW_CORES),
    }
    cases: dict[str, Case] = {}
    for name, workload in workloads.items():
        cases |= {name: _tiled(workload, 1), f"{name}_two_threads": _tiled(workload, 2)}
    cases["gemm_small"] = _tiled(multiplying(arch, small, work // _FEW_CORES), 1)
    cases["mpe_small"] = _tiled(alone(arch, small, work // _FEW_CORES), 1)
    if _FLAT not in skipped:
        baseline = flat_verilator(Floorplan(arch, *small))
        cases[_FLAT] = replayed(baseline, multiplying(arch, small, work // _BASELINE))
        cases[f"{_FLAT}_mpe"] = replayed(baseline, alone(arch, small, work // _BASELINE))
    columns = {
        "core_cycles_per_second": _core_rate,
        "cycles_per_second": lambda launch: launch.cycles / launch.seconds,
    }
    return Suite("gemm, traffic and serial code", cases, HEADLINES, columns)


def multiplying(arch: Arch, mesh: Size, work: int) -> Workload:
    depth = _LAYER * _share(work, mesh, _BLOCK**2 * _LAYER // LANES)
    return built_in(gemm.KERNEL, arch, mesh, block=_BLOCK, depth=min(depth, _MOST_DEPTH))


def alone(arch: Arch, mesh: Size, work: int) -> Workload:
    return serial(arch, mesh, _share(work, (1, 1), SERIAL_VALUES * _CYCLES_PER_VALUE))


def _share(work: int, mesh: Size, cycles: int) -> int:
    """How many things of that many cycles each core has to do."""
    return max(work // (mesh[0] * mesh[1] * cycles), 1)


def _tiled(workload: Workload, threads: int) -> Case:
    plan = workload.program.floorplan
    mesh = plan.width, plan.height
    return Case(mesh, threads, workload.settings, lambda: workload.record(threads)[0])


def replayed(baseline: Baseline, workload: Workload) -> Case:
    """A case that fails unless the baseline takes the engine's cycles, and gives its answers."""
    tiled, steps = workload.record(1)
    answers = b"".join(step.data for step in steps if step.action == "peek")

    def run() -> Launch:
        cycles, seconds, peeked = baseline(steps)
        return agreed(_FLAT, tiled, cycles, seconds, same_answer=peeked == answers)

    return _tiled(workload, 1)._replace(run=run)
