"""The Sunway machine's part of `waferlab bench`. The method is in docs/sunway/speed.md."""

from waferlab.tools.speed.benchmark import Benchmark

BENCHMARK = Benchmark(
    meshes={"small": (2, 2), "medium": (8, 8)},
    work=8_000_000,
    baselines=("flat_verilator",),
    suite=f"{__name__}.suite:make_suite",
)
