"""`SdkRuntime`: a host script's calls, checked and turned into commands."""

import os
import time
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from waferlab.cosim.run.messages import warn
from waferlab.cosim.run.options import STATISTICS_VARIABLE, from_environment
from waferlab.cosim.wse.device import Device
from waferlab.cosim.wse.host import addresses
from waferlab.cosim.wse.sdk import core, exports
from waferlab.cosim.wse.sdk.arguments import checked_arguments, raw_arguments
from waferlab.cosim.wse.sdk.artifacts import SdkCompileArtifacts
from waferlab.cosim.wse.sdk.commands import Commands, Task
from waferlab.cosim.wse.sdk.direct_link import DirectLink
from waferlab.cosim.wse.sdk.platform import SdkExecutionPlatform, refuse_system
from waferlab.cosim.wse.sdk.run_files import RunFiles
from waferlab.cosim.wse.sdk.tensors import Mode, check_tensor, whole
from waferlab.firmware.csl import folder
from waferlab.firmware.csl.compiled import ExportedName
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.grid import Mask, Rect, Where, describe
from waferlab.firmware.wse.labels import BARRIER, EXPORT

Tensor = NDArray[Any]


class SdkRuntime:
    """Runs what `cslc` or an `SdkLayout` wrote. docs/reference/host.md describes the calls.

    The mesh outlives `stop`, for `debug_util`: as long as this object, or until another is loaded.
    """

    _loaded: ClassVar["weakref.WeakValueDictionary[Path, SdkRuntime]"] = (
        weakref.WeakValueDictionary()
    )
    _latest: ClassVar["SdkRuntime | None"] = None

    def __init__(
        self,
        bindir: str | os.PathLike[str] | SdkCompileArtifacts,
        platform: SdkExecutionPlatform | None = None,
        *,
        cmaddr: str | None = None,
        suppress_simfab_trace: bool = False,
        simfab_numthreads: int | None = None,
        msg_level: str = "WARNING",
        memcpy_required: bool = True,
    ) -> None:
        refuse_system(cmaddr)
        path = bindir.folder if isinstance(bindir, SdkCompileArtifacts) else Path(bindir)
        self._folder = path.resolve()
        self.output, name = folder.load_named(path)
        self._program = self.output.program
        self._exports = exports.Exports(self._program, self.output.exports)
        self.device = Device(self._program, host_io=self.output.host_io, **from_environment())
        self._cores = core.Dumper(self.device, self._folder, name, platform)
        self._link = DirectLink(self.output.ports)
        self._commands: Commands | None = None
        self._next = "load"  # of load, run and stop
        self._start = 0.0

    @classmethod
    def that_ran(cls, bindir: Path) -> "SdkRuntime | None":
        return cls._loaded.get(bindir.resolve())

    @classmethod
    def close_all(cls) -> None:
        """Give up every mesh, and so save what recorded it."""
        for runtime in list(cls._loaded.values()):
            try:
                if runtime._next == "stop":  # the script ended first, perhaps since the run failed
                    runtime._cores.leave()
            finally:
                runtime.device.close()

    def load(self) -> None:
        self._expect("load", "load")
        self._files = RunFiles(os.environ.get(STATISTICS_VARIABLE))
        SdkRuntime._latest, self._start = None, time.monotonic()
        self.device.__enter__()
        weakref.finalize(self, self.device.close)
        self._commands = Commands(self.device, self._files.log)
        self._cores.forget()
        SdkRuntime._latest = SdkRuntime._loaded[self._folder] = self
        self._next = "run"

    def run(self) -> None:
        self._expect("run", "run")
        self._next = "stop"

    def stop(self) -> None:
        commands = self._running("stop")
        self._next = ""
        try:
            self._link.finish(commands)
            if not (self._link.has_received or addresses.having(self._program, BARRIER).any()):
                commands.run_to_sleep()  # since nothing else has said that the work is done
            commands.stop()
        except RunError:
            self._cores.leave()
            raise
        self._files.save(self._statistics(), self._events)
        self._cores.leave()

    def get_id(self, symbol: str) -> int | None:
        if symbol not in self._exports.ids:
            warn(self._exports.lacks(symbol))
        return self._exports.ids.get(symbol)

    get_symbol = get_id  # as the manual's example of a launch has it

    def coord_logical_to_physical(self, logical_coords: tuple[int, int]) -> tuple[int, int]:
        (x, y), (left, top) = logical_coords, self.output.fabric_offsets
        return left + x, top + y

    def launch(self, symbol: str | int, *arguments: object, nonblock: bool = False) -> Task:
        export = self._exports.find(symbol, function=True)
        return self._launch(export, checked_arguments(export, arguments), nonblock)

    def call(self, symbol: str | int, params: Sequence[object], *, nonblock: bool = False) -> Task:
        export = self._exports.find(symbol, function=True)
        return self._launch(export, raw_arguments(export, params), nonblock)

    def task_wait(self, task_handle: Task) -> None:
        commands = self._issuer("task_wait", task_handle)
        self._link.finish(commands, task_handle)
        commands.wait(task_handle)

    def is_task_done(self, task_handle: Task) -> bool:
        commands = self._issuer("is_task_done", task_handle)
        self._link.finish(commands, task_handle)
        return commands.poll(task_handle)

    def get_port_id(self, port_name: str) -> int:
        return self._link.number(port_name)

    def report_port_infos(self) -> None:
        print("\n".join(self._link.describe()))

    def send(
        self, port: int | str, src: Tensor, n_wavelets: int | None = None, *, nonblock: bool = False
    ) -> Task:
        return self._given(self._link.send(self._running("send"), port, src, n_wavelets), nonblock)

    def receive(
        self, port: int | str, dest: Tensor, n_wavelets: int, *, nonblock: bool = False
    ) -> Task:
        task = self._link.receive(self._running("receive"), port, dest, n_wavelets)
        return self._given(task, nonblock)

    def receive_tofile(
        self, port: int | str, outfile: str | os.PathLike[str], *, nonblock: bool = False
    ) -> Task:
        task = self._link.receive_to_file(self._running("receive_tofile"), port, Path(outfile))
        return self._given(task, nonblock)

    def memcpy_h2d(
        self,
        dest: int,
        src: Tensor,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        **mode: Any,
    ) -> Task:
        return self._broadcast(
            dest, src, self._region(px, py, w, h), (h, w, elem_per_pe), Mode(**mode)
        )

    def memcpy_h2d_rowbcast(
        self,
        dest: int,
        src: Tensor,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        **mode: Any,
    ) -> Task:
        return self._broadcast(
            dest, src, self._region(px, py, w, h), (h, 1, elem_per_pe), Mode(**mode)
        )

    def memcpy_h2d_colbcast(
        self,
        dest: int,
        src: Tensor,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        **mode: Any,
    ) -> Task:
        return self._broadcast(
            dest, src, self._region(px, py, w, h), (1, w, elem_per_pe), Mode(**mode)
        )

    def memcpy_h2d_stride(
        self,
        dest: int,
        src: Tensor,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        row_stride: int,
        col_stride: int,
        **mode: Any,
    ) -> Task:
        how, (x, y, width, height) = Mode(**mode), self._region(px, py, w, h)
        rows = slice(y, y + height, whole("col_stride", col_stride, 1))
        columns = slice(x, x + width, whole("row_stride", row_stride, 1))
        mask = ~self._program.select(None)
        mask[rows, columns] = True
        length = whole("elem_per_pe", elem_per_pe)
        elements = np.zeros((*mask.shape, length), how.element)
        chosen = elements[rows, columns]
        chosen[...] = how.unpack(src, (chosen.shape[0], chosen.shape[1], length))
        return self._to_device(dest, elements, mask, how)

    def memcpy_d2h(
        self,
        dest: Tensor,
        src: int,
        px: int,
        py: int,
        w: int,
        h: int,
        elem_per_pe: int,
        **mode: Any,
    ) -> Task:
        commands, how, where = self._running("memcpy_d2h"), Mode(**mode), self._region(px, py, w, h)
        count = whole("elem_per_pe", elem_per_pe)
        check_tensor(dest, (where.height, where.width, count), written=True)
        commands.claim(dest, how.nonblock)
        if how.streaming:
            color = self._stream(src, where, self._program.streams_out, "MEMCPYD2H")
            task = commands.receive(color, count, where, partial(how.pack, tensor=dest))
            return self._given(task, how.nonblock)
        export = self._exports.find(src, function=False)
        self._exports.holders(export, where)
        how.pack(commands.read(export.name, how.element, count, where), dest)
        return self._given(Task(), how.nonblock)

    def read_symbol(self, x: int, y: int, symbol_name: str, dtype: DTypeLike = np.uint8) -> Tensor:
        """Any global of one PE, by the rectangle's coordinates. It waits for no command."""
        if not self._commands:
            self._expect("run", "read_symbol")
        self.device.settle()
        found = self.device.read(
            symbol_name, dtype, where=Rect(x, y), wait=False, timed=False, warn=True
        )
        values: Tensor = found[0, 0]
        return values

    def dump_core(self, corefile: str | os.PathLike[str]) -> None:
        if not self._commands:
            self._expect("run", "dump_core")
        self._cores.dump(Path(corefile))

    dump_elf_core = dump_core

    def _launch(self, export: ExportedName, words: list[int], nonblock: bool) -> Task:
        commands, where = self._running("launch"), self._exports.holders(export)
        return self._given(commands.launch(EXPORT + export.name, words, where), nonblock)

    def _broadcast(
        self, dest: int, src: Tensor, where: Rect, shape: tuple[int, int, int], how: Mode
    ) -> Task:
        """Send a tensor of that shape, repeated along an axis on which it has one PE."""
        length = whole("elem_per_pe", shape[2])
        elements = how.unpack(src, (int(shape[0]), int(shape[1]), length))
        repeated = np.broadcast_to(elements, (where.height, where.width, length))
        return self._to_device(dest, repeated, where, how)

    def _to_device(self, dest: int, elements: Tensor, where: Where, how: Mode) -> Task:
        commands = self._running("memcpy_h2d")
        if how.streaming:
            color = self._stream(dest, where, self._program.streams_in, "MEMCPYH2D")
            task = commands.send(color, elements, where, interleave=how.column_major)
            return self._given(task, how.nonblock)
        export = self._exports.find(dest, function=False)
        self._exports.holders(export, where)
        commands.write(export.name, elements, where)
        return self._given(Task(), how.nonblock)

    def _stream(self, given: int, where: Where, streams: Callable[[int], Mask], prefix: str) -> int:
        color = self._program.check_color(given)
        if (deaf := self._program.select(where) & ~streams(color)).any():
            raise InputError(
                f"color {color} is none of the {prefix}_ params of <memcpy/memcpy> "
                f"on {describe(deaf)}"
            )
        return color

    def _region(self, px: int, py: int, w: int, h: int) -> Rect:
        rect = Rect(whole("px", px), whole("py", py), whole("w", w, 1), whole("h", h, 1))
        width, height = self._program.width, self._program.height
        if rect.x + rect.width > width or rect.y + rect.height > height:
            raise InputError(
                f"{w} x {h} PEs from ({px}, {py}) do not lie within the program's "
                f"{width} x {height} rectangle"
            )
        return rect

    def _given(self, task: Task, nonblock: bool) -> Task:
        if not nonblock:
            self.task_wait(task)
        return task

    def _expect(self, step: str, call: str) -> None:
        steps = ["load", "run", "stop", ""]
        if steps.index(self._next) < steps.index(step):
            raise InputError(f"{call}() needs {self._next}() to be called first")
        if self._next != step:
            raise InputError(f"{call}() cannot follow {steps[steps.index(self._next) - 1]}()")

    def _running(self, call: str) -> Commands:
        self._expect("stop", call)
        assert self._commands
        return self._commands

    def _issuer(self, call: str, task: object) -> Commands:
        if not (isinstance(task, Task) and self._commands):
            raise InputError(f"{call}() takes what a memcpy or a launch returned, not {task!r}")
        return self._commands

    def _events(self) -> dict[str, int]:
        counts = self.device.events() if self._program.arch.event_counters else {}
        return {name: int(each.sum()) for name, each in counts.items()}

    def _statistics(self) -> dict[str, object]:
        device = self.device
        return {
            "cycle_count": device.clock,
            "launch_cycles": device.cycles,
            "tile_count": self._program.image_index.size,
            "total_time": round(time.monotonic() - self._start, 3),
            "arch": self._program.arch.name,
            "backend": device.backend,
            "checked": device.checked if device.lockstep else None,
        }
