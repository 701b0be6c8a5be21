"""The Tensix machine's part of `waferlab bench`. The method is in docs/tensix/speed.md."""

from waferlab.tools.speed.benchmark import Benchmark

BENCHMARK = Benchmark(
    meshes={"small": (1, 1), "medium": (8, 8)},
    work=6_000_000,
    baselines=("flat_verilator",),
    suite=f"{__name__}.suite:make_suite",
)
