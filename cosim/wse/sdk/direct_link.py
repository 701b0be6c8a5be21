"""The host's ends of an SdkLayout's streams."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.run.mpi import world
from waferlab.cosim.wse.sdk.commands import Commands, Task
from waferlab.cosim.wse.sdk.tensors import whole
from waferlab.firmware.csl.folder import Port
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Rect
from waferlab.firmware.outputs import check_outputs, save_output

WAVELET_BYTES = 4
_LARGEST_PIECE = 1 << 20  # wavelets, of a stream of unknown size


class DirectLink:
    """A port's ID is its position in the list."""

    def __init__(self, ports: Sequence[Port]) -> None:
        self._ports = ports
        self.has_received = False
        self._unsized: dict[
            Task, tuple[Port, Path]
        ] = {}  # files that get all that their port gives

    def number(self, port: object) -> int:
        names = [each.name for each in self._ports]
        if isinstance(port, str) and port in names:
            return names.index(port)
        if isinstance(port, int | np.integer) and port in range(len(names)):
            return int(port)
        has = (
            f"its ports are {', '.join(names)}" if names else "only an SdkLayout's streams make any"
        )
        raise InputError(f"the program has no port {port!r}: {has}")

    def describe(self) -> Iterator[str]:
        for number, (name, is_input, color, x, y, _) in enumerate(self._ports):
            way = "input" if is_input else "output"
            yield f"port {number}: {name}, {way}, color {color}, at PE ({x}, {y})"
        if not self._ports:
            yield "the program has no ports"

    def send(self, commands: Commands, given: object, src: Any, count: int | None) -> Task:
        port = self._port(given, is_input=True)
        if count is None and isinstance(src, np.ndarray):
            if src.itemsize != WAVELET_BYTES:
                raise InputError(f"to send {src.dtype}, which has not 32 bits, give n_wavelets")
            count = src.size
        length = _length("src", src, count)
        words = np.frombuffer(src.tobytes()[:length], "<u4")
        return commands.send(port.color, words[None, None], _pe(port), interleave=False)

    def receive(self, commands: Commands, given: object, dest: Any, count: int) -> Task:
        port, length = self._port(given, is_input=False), _length("dest", dest, count)
        if not dest.flags.writeable:
            raise InputError("dest is read-only")

        def deliver(words: NDArray[Any]) -> None:
            data = words.astype("<u4").tobytes()
            if spare := -length % dest.itemsize:  # the last element keeps its other bytes
                data += dest.tobytes()[length : length + spare]
            dest.flat[: len(data) // dest.itemsize] = np.frombuffer(data, dest.dtype)

        self.has_received = True
        return commands.receive(port.color, length // WAVELET_BYTES, _pe(port), deliver)

    def receive_to_file(self, commands: Commands, given: object, path: Path) -> Task:
        port = self._port(given, is_input=False)
        check_outputs([path])
        path = path.absolute()
        if port.data_size is None:
            self._unsized[task := Task()] = port, path
            return task
        self.has_received = True
        return commands.receive(
            port.color, port.data_size, _pe(port), lambda words: _write(path, [words])
        )

    def finish(self, commands: Commands, task: Task | None = None) -> None:
        """Write that file of unknown size, or all of them, once the mesh has no more to give."""
        for each in [each for each in self._unsized if task in (None, each)]:
            port, path = self._unsized.pop(each)
            commands.run_to_sleep()
            pieces: list[NDArray[Any]] = []
            size = _LARGEST_PIECE
            while size:
                if commands.device.arrives(port.color, size, _pe(port)):
                    commands.wait(commands.receive(port.color, size, _pe(port), pieces.append))
                else:
                    size //= 2
            _write(path, pieces)

    def _port(self, given: object, is_input: bool) -> Port:
        if (port := self._ports[self.number(given)]).is_input != is_input:
            way, call = ("input", "send") if port.is_input else ("output", "receive")
            raise InputError(f"{port.name} is an {way} port, so it is for {call}()")
        return port


def _pe(port: Port) -> Rect:
    return Rect(port.x, port.y)


def _length(what: str, array: object, count: int | None) -> int:
    """The bytes of so many wavelets, which the array must hold."""
    if not (isinstance(array, np.ndarray) and array.dtype.isnative and not array.dtype.hasobject):
        raise InputError(f"{what} must be a numpy array of numbers in this machine's byte order")
    if (length := whole("n_wavelets", count) * WAVELET_BYTES) > array.nbytes:
        raise InputError(
            f"{what} has {array.nbytes:,} bytes, and {count:,} wavelets take {length:,}"
        )
    return length


def _write(path: Path, pieces: list[NDArray[Any]]) -> None:
    if world.first:
        save_output(path, b"".join(each.astype("<u4").tobytes() for each in pieces))
