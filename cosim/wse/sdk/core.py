"""Core files: every PE's variables, for `debug_util` in another process.

See docs/reference/core-files.md.
"""

import json
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.run.mpi import world
from waferlab.cosim.wse.device import Device
from waferlab.cosim.wse.host import addresses
from waferlab.cosim.wse.sdk.platform import SdkExecutionPlatform
from waferlab.firmware.csl import folder, formats
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.files import check_version, write_atomically
from waferlab.firmware.grid import Rect
from waferlab.firmware.outputs import check_outputs, may_replace
from waferlab.firmware.wse.program import NO_IMAGE, Program

FORMAT, VERSION = "waferlab core", 1
NAME = "out.core"
USUAL_NAMES = NAME, "corefile.cs1"  # where scripts dump theirs, in the current folder
MOST_BYTES = 32 << 20  # of a core that a run leaves unasked

_IS_CORE = formats.recogniser(FORMAT)


def _span(program: Program) -> range:
    """The addresses that hold variables on some PE."""
    used = [program.images[at] for at in np.unique(program.image_index) if at != NO_IMAGE]
    start = min((each.code_end for each in used), default=0)
    return range(start, max((each.size for each in used), default=0))


class Dumper:
    """Writes the cores of one run of the program `name`, which lies in `output`."""

    def __init__(
        self, device: Device, output: Path, name: str, platform: SdkExecutionPlatform | None
    ) -> None:
        self._device, self._name, self._own = device, name, output / NAME
        self._asked = None
        if platform and (config := platform.config).dump_core:
            self._asked = Path(config.core_path or NAME).absolute()
            check_outputs([self._asked], recognised=_IS_CORE)

    def forget(self) -> None:
        """So that an earlier run's core is never taken for this one's."""
        for path in filter(None, [self._own, self._asked]):
            if world.first and path.is_file() and may_replace(path, _IS_CORE):
                with suppress(OSError):
                    path.unlink()

    def dump(self, path: Path) -> None:
        check_outputs([path], recognised=_IS_CORE)
        self._write(self._contents(), path)

    def leave(self) -> None:
        """At the end of a run, write the core that was asked for, and one in the output folder."""
        try:
            contents = self._contents() if self._asked or self._is_cheap() else b""
        except RunError:  # a mesh that cannot be read has already said why
            return
        if self._asked:
            check_outputs([self._asked], recognised=_IS_CORE)  # again, since a run can be long
            self._write(contents, self._asked)
        if contents and may_replace(self._own, _IS_CORE):
            with suppress(OSError):  # a run needs only to read its folder
                self._write(contents, self._own)

    def _is_cheap(self) -> bool:
        """Whether the backdoor can read it all. Through the fabric that takes simulated time."""
        device = self._device
        size = device.program.image_index.size * len(_span(device.program))
        return device.backend != "serial" and device.asleep and size <= MOST_BYTES

    def _contents(self) -> bytes:
        span = _span(self._device.program)
        memory = self._device.read(span.start, np.uint8, len(span), wait=False, timed=False)
        header = formats.header(FORMAT, VERSION, program=self._name, start=span.start)
        return f"{json.dumps(header)}\n".encode() + zlib.compress(memory.tobytes(), 1)

    def _write(self, contents: bytes, path: Path) -> None:
        if world.first:
            write_atomically(path, contents)


class Core:
    """The file at `path`, or else the core that a run of that output folder left."""

    def __init__(self, output: Path, path: Path | None) -> None:
        usual = [output / NAME, *map(Path, USUAL_NAMES)]
        found = [each for each in usual if each.is_file() and may_replace(each, _IS_CORE)]
        if not (paths := [path] if path else found):
            raise InputError(
                f"there is no run of {output} to read: this script has loaded none, and there is "
                "no core file. A large or busy mesh needs SimfabConfig(dump_core=True) for one"
            )
        self.output, name = folder.load_named(output)
        if not any(self._open(each, name) for each in paths):
            raise InputError(f"{paths[0]} is not of the program now in {output}: run that again")

    def read(self, symbol: str, where: Rect) -> NDArray[np.uint8]:
        """As [y, x, byte]."""
        locations = addresses.find(self.output.program, symbol, where)
        if len({each.size for each in locations}) > 1:
            raise InputError(f"the size of {symbol} differs between those PEs")
        data = np.zeros((where.height, where.width, locations[0].size), np.uint8)
        for address, size, mask in locations:
            start, inside = address - self._start, mask[where.slices]
            if not 0 <= start <= self._memory.shape[-1] - size:
                raise InputError(f"{symbol} is not a variable, so a core does not hold it")
            data[inside] = self._memory[(*where.slices, slice(start, start + size))][inside]
        return data

    def _open(self, path: Path, name: str) -> bool:
        if not _IS_CORE(contents := path.read_bytes()):
            raise InputError(f"{path} is not a core file of waferlab's")
        program, span = self.output.program, _span(self.output.program)
        first_line, _, rest = contents.partition(b"\n")
        try:
            header = json.loads(first_line)
            check_version(path, header["version"], VERSION)
            if header["program"] != name:
                return False
            self._start, shape = int(header["start"]), (program.height, program.width, len(span))
            self._memory = np.frombuffer(zlib.decompress(rest), np.uint8).reshape(shape)
        except InputError:
            raise
        except (KeyError, RecursionError, TypeError, ValueError, zlib.error):
            raise InputError(f"{path} is cut off or damaged: run again") from None
        return True
