"""The WSE's part of `waferlab bench`. The method is in docs/how-it-works/measurements.md."""

from waferlab.tools.speed.benchmark import Benchmark

BENCHMARK = Benchmark(
    meshes={"small": (4, 4), "medium": (32, 32), "large": (100, 100), "mixed": (16, 16)},
    work=6_000_000,
    baselines=("stock_cocotb", "flat_verilator"),
    suite=f"{__name__}.suite:make_suite",
)
