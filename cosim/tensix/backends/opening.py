"""Opening the back end that a run's options choose."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from waferlab.cosim.run.opening import check_simulator, wave_sink
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import Backend, Observer
from waferlab.firmware.tensix.floorplan import Floorplan

if TYPE_CHECKING:
    from waferlab.cosim.tensix.backends.rtl import Simulator

# The imports are inside, since the model must work without the RTL's tools.


@contextmanager
def open_backend(
    floorplan: Floorplan, options: RunOptions, observers: Sequence[Observer] = ()
) -> Iterator[Backend]:
    """A chip just out of reset. The `observers` are given the traces of each cycle.

    One that has `sampled` workers also gets their signals; see `wave_sink`.
    """
    check_simulator("Tensix", options, observers)
    if options.backend_name == "model":
        from waferlab.cosim.tensix.backends.model import ModelBackend

        yield ModelBackend(floorplan, seed=options.seed)
        return
    from waferlab.cosim.tensix.backends.rtl import RtlBackend

    with _simulator(floorplan, options, observers) as simulator:
        yield RtlBackend(floorplan, simulator, observers, lockstep=options.in_lockstep)


def _simulator(
    floorplan: Floorplan, options: RunOptions, observers: Sequence[Observer]
) -> AbstractContextManager["Simulator"]:
    trace, sink = options.in_lockstep or bool(observers), wave_sink(observers)
    if options.backend_name == "tiled":
        from waferlab.cosim.tensix.backends.tiled.simulator import open_tiled

        return open_tiled(floorplan, options, trace=trace, sink=sink)
    from waferlab.cosim.tensix.backends.cocotb.client import open_cocotb

    return open_cocotb(floorplan, options, trace=trace, dump=sink and sink.dump)
