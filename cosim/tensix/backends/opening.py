"""Opening the back end that a run's options choose."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from waferlab.cosim.run.options import SIMULATORS, RunOptions
from waferlab.cosim.tensix.backend import Backend, Observer
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.floorplan import Floorplan

if TYPE_CHECKING:
    from waferlab.cosim.tensix.backends.rtl import Simulator

# The imports are inside, since the model must work without the RTL's tools.


@contextmanager
def open_backend(
    floorplan: Floorplan, options: RunOptions, observers: Sequence[Observer] = ()
) -> Iterator[Backend]:
    """A chip just out of reset. The `observers` are given the traces of each cycle.

    One that has `sampled` workers also gets their signals: from the engine as a `TraceSink` does,
    and under cocotb in the file that is its `dump`.
    """
    if options.backend_name not in SIMULATORS:
        raise InputError(f"the Tensix machine has no {options.backend_name} back end")
    if options.backend_name == "model":
        from waferlab.cosim.tensix.backends.model import ModelBackend

        if observers:
            raise InputError("the model has no cycles to observe: use tiled or cocotb")
        yield ModelBackend(floorplan, seed=options.seed)
        return
    from waferlab.cosim.tensix.backends.rtl import RtlBackend

    with _simulator(floorplan, options, observers) as simulator:
        yield RtlBackend(floorplan, simulator, observers, lockstep=options.in_lockstep)


def _simulator(
    floorplan: Floorplan, options: RunOptions, observers: Sequence[Any]
) -> AbstractContextManager["Simulator"]:
    trace = options.in_lockstep or bool(observers)
    sinks = (each for each in observers if hasattr(each, "sampled") and each.sampled.any())
    sink = next(sinks, None)
    if options.backend_name == "tiled":
        from waferlab.cosim.tensix.backends.tiled.simulator import open_tiled

        return open_tiled(floorplan, options, trace=trace, sink=sink)
    from waferlab.cosim.tensix.backends.cocotb.client import open_cocotb

    return open_cocotb(floorplan, options, trace=trace, dump=sink and sink.dump)
