"""The Sunway machine's part of `waferlab bench`. The method is in docs/sunway/speed.md."""

from waferlab.tools.speed.benchmark import Benchmark

BENCHMARK = Benchmark(
    meshes={"small": (2, 2), "medium": (8, 8)},
    work=512**3 // 4,  # the multiply-adds of a product of 512 x 512 doubles take so many
    baselines=("flat_verilator",),
    suite=f"{__name__}.suite:make_suite",
)
