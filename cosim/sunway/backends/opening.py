"""Opening the back end that a run's options choose."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from waferlab.cosim.run.opening import check_simulator, wave_sink
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.sunway.backend import Backend, Observer
from waferlab.firmware.sunway.floorplan import Floorplan

# The imports are inside, since the model must work without the RTL's tools.


@contextmanager
def open_backend(
    floorplan: Floorplan, options: RunOptions, observers: Sequence[Observer] = ()
) -> Iterator[Backend]:
    """A chip just out of reset. The `observers` are given the traces of each cycle.

    One that has `sampled` CPEs also gets their signals; see `wave_sink`. In that mask, and in the
    scopes `pe_x_y` of the waves, the rows of each group follow those of the group before.
    The engine gives one that has `take` its traces by that instead, in batches.
    """
    check_simulator("Sunway", options, observers)
    if options.backend_name == "model":
        from waferlab.cosim.sunway.backends.model import ModelBackend

        yield ModelBackend(floorplan, seed=options.seed)
        return
    from waferlab.cosim.rtl.engine.hosted import HostedGrid
    from waferlab.cosim.sunway.backends.rtl import RtlBackend, Simulator

    trace, sink = options.in_lockstep or bool(observers), wave_sink(observers)
    opened: AbstractContextManager[Simulator]
    if options.backend_name == "tiled":
        from waferlab.cosim.sunway.backends.tiled import open_tiled

        takers = [each.take for each in observers if hasattr(each, "take")]
        observers = [each for each in observers if not hasattr(each, "take")]
        opened = open_tiled(floorplan, options, trace=trace, sink=sink)
    else:
        from waferlab.cosim.sunway.backends.cocotb.client import open_cocotb

        opened = open_cocotb(floorplan, options, trace=trace, dump=sink and sink.dump)
    with opened as simulator:
        if isinstance(simulator, HostedGrid):
            simulator.takers = takers
            simulator.gives_words = options.in_lockstep or bool(observers)
        yield RtlBackend(floorplan, simulator, observers, lockstep=options.in_lockstep)
