"""Opening the back end that a run's options choose."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import Backend, Observer
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.floorplan import Floorplan


@contextmanager
def open_backend(
    floorplan: Floorplan, options: RunOptions, observers: Sequence[Observer] = ()
) -> Iterator[Backend]:
    """A chip just out of reset. The `observers` are given the traces of each cycle."""
    # The imports are inside, since the model must work without the RTL's tools.
    if options.backend_name != "model":
        raise InputError(f"the Tensix machine has no {options.backend_name} back end")
    if observers:
        raise InputError("the model has no cycles to observe: use tiled or cocotb")
    from waferlab.cosim.tensix.backends.model import ModelBackend

    yield ModelBackend(floorplan, seed=options.seed)
