"""The figures that a cluster's run saves: those of a CSL script, and then its own."""

from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.wse.cluster.history import History, Tally
from waferlab.cosim.wse.cluster.settings import ClusterSettings


def figures(
    history: History, settings: ClusterSettings, options: RunOptions, seconds: float
) -> dict[str, object]:
    """`seconds` are the wall clock's. The mesh is the first that was run."""

    def cycles(count: float) -> int | None:
        return None if options.backend_name == "model" else round(count)

    def work(tally: Tally) -> dict[str, object]:
        return {
            "multiply_adds": round(tally.multiply_adds),
            "utilisation": tally.utilisation,
            "product_cycles": cycles(tally.products),
            "compute_cycles": cycles(tally.compute),
            "streaming_cycles": cycles(tally.streaming),
            "waiting_cycles": cycles(tally.waiting),
        }

    width, height = history.meshes[0]
    return {
        "tile_count": settings.wafers * width * height,
        "total_time": round(seconds, 3),
        "arch": settings.arch.name,
        "backend": options.backend_name,
        "checked": history.checked if options.in_lockstep else None,
        "events": dict(history.events),
        "wafers": settings.wafers,
        "mesh": [width, height],
        **work(history.total),
        "layers": [
            each._asdict() | {"cycles": cycles(tally.cycles)} | work(tally)
            for each, tally in history.layers.items()
        ],
    }
