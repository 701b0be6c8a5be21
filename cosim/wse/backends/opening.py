"""Opening the back end that a run's options choose."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from waferlab.cosim.run.options import BACKENDS, RECORDINGS, Observer
from waferlab.cosim.run.ranges import FOREVER
from waferlab.cosim.wse.backend import Backend
from waferlab.cosim.wse.backends import footprint
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.wse.program import Program

if TYPE_CHECKING:
    from waferlab.cosim.wse.record.recorder import Recorder


@contextmanager
def open_backend(program: Program, options: DeviceOptions) -> Iterator[Backend]:
    """A mesh for `program`, just out of reset. Its files are saved even if the run fails."""
    if options.repair and options.repair.columns.shape != (program.height, program.width):
        height, width = options.repair.columns.shape
        raise InputError(f"the repair is of a {width} x {height} grid, and the program is not")
    recorder = _recorder(program, options)
    try:
        with _opened(program, options, recorder) as backend:
            yield backend
    except RunError as error:
        if recorder:
            recorder.failure = str(error)
        raise
    finally:
        if recorder:
            recorder.save()


# The imports are inside, since the model must work without the RTL's tools.


def _recorder(program: Program, options: DeviceOptions) -> "Recorder | None":
    if not options.recordings or options.port:  # a board records with its own analyser
        return None
    from waferlab.cosim.wse.record.recorder import Recorder

    return Recorder(
        program,
        **{name: options.recordings.get(name) for name in RECORDINGS},
        pes=options.recorded_pes(program.width, program.height),
        window=options.window or range(FOREVER),
        communicator=options.communicator,
    )


def _opened(
    program: Program, options: DeviceOptions, recorder: "Recorder | None"
) -> AbstractContextManager[Backend]:
    mesh, chosen = (program.arch, program.width, program.height), options.backend_name
    if chosen == "model":
        from waferlab.cosim.wse.backends.model import ModelBackend

        footprint.require(program, footprint.model_bytes(program), "the tiled back end")
        return nullcontext(ModelBackend(*mesh, seed=options.seed))
    own = {
        name: value
        for name, option in options.table().items()
        if option.backends != BACKENDS and chosen in option.backends and name not in RECORDINGS
        if (value := getattr(options, name)) is not None
    }
    if chosen == "serial":
        from waferlab.cosim.wse.backends.serial import open_serial

        pes = options.recorded_pes(program.width, program.height)
        return open_serial(program, waves=options.recordings.get("waves"), pes=pes, **own)
    if chosen == "tiled":
        from waferlab.cosim.wse.backends.tiled import open_tiled

        return open_tiled(*mesh, program=program, recorder=recorder, **own)
    from waferlab.cosim.wse.backends.cocotb import open_cocotb

    needed = footprint.cocotb_bytes(program, lockstep=options.in_lockstep)
    footprint.require(program, needed, "the tiled back end")
    if recorder:
        observer = partial(_tell, recorder.observe, options.observer)
        own |= {"waves": recorder.dump, "observer": observer}
    return open_cocotb(*mesh, **own)


def _tell(first: Observer, second: Observer | None, *event: int) -> None:
    first(*event)
    if second:
        second(*event)
