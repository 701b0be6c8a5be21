"""What a chip's `open_backend` asks of its options and its observers."""

from collections.abc import Sequence
from typing import Any

from waferlab.cosim.run.options import SIMULATORS, RunOptions
from waferlab.firmware.errors import InputError


def check_simulator(machine: str, options: RunOptions, observers: Sequence[object]) -> None:
    if options.backend_name not in SIMULATORS:
        raise InputError(f"the {machine} machine has no {options.backend_name} back end")
    if options.backend_name == "model" and observers:
        raise InputError("the model has no cycles to observe: use tiled or cocotb")


def wave_sink(observers: Sequence[Any]) -> Any:
    """The first that wants the signals of some `sampled` PEs, or None.

    The engine gives it those as to a `TraceSink`, and cocotb in the file that is its `dump`.
    """
    return next(
        (each for each in observers if hasattr(each, "sampled") and each.sampled.any()), None
    )
