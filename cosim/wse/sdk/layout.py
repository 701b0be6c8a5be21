"""`SdkLayout`: a host script's calls, which build a plan and compile it.

See docs/reference/sdklayout.md.
"""

import linecache
import os
import sys
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from waferlab.cosim.run.mpi import world
from waferlab.cosim.run.progress import ProgressLines
from waferlab.cosim.wse.sdk import artifacts
from waferlab.cosim.wse.sdk.platform import SdkExecutionPlatform, SdkTarget
from waferlab.firmware.csl import Options, folder
from waferlab.firmware.csl.sdklayout.build import build
from waferlab.firmware.csl.sdklayout.parts import (
    FP16TYPE,
    Color,
    IntVector,
    coordinates,
    expect,
    expect_list,
    integer,
)
from waferlab.firmware.csl.sdklayout.plan import Plan
from waferlab.firmware.csl.sdklayout.region import CodeRegion, PortHandle
from waferlab.firmware.csl.source import Source, Span
from waferlab.firmware.errors import InputError
from waferlab.firmware.outputs import check_outputs

_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR")


class SdkLayout:
    def __init__(
        self,
        platform: SdkExecutionPlatform | SdkTarget | None = None,
        *,
        target: SdkTarget | None = None,
        msg_level: str = "WARNING",
    ) -> None:
        given = (
            platform.target if isinstance(platform, SdkExecutionPlatform) else platform or target
        )
        if not isinstance(given, SdkTarget):
            why = " (the format of a fabric file was never published)" * isinstance(
                given, str | Path
            )
            raise InputError(f"SdkLayout takes a platform or an SdkTarget, not {given!r}{why}")
        if msg_level not in _LEVELS:
            raise InputError(f"msg_level must be one of {', '.join(_LEVELS)}, not {msg_level!r}")
        self._plan, self._warns = Plan(given.arch), msg_level != "ERROR"

    def create_code_region(
        self, source: str | os.PathLike[str], name: str, width: int, height: int
    ) -> CodeRegion:
        return self._plan.add_region(_path("source", source), name, width, height, _caller())

    def hstack(self, children: list[CodeRegion], origin: IntVector | None = None) -> int:
        return self._stack(children, origin, across=True)

    def vstack(self, children: list[CodeRegion], origin: IntVector | None = None) -> int:
        return self._stack(children, origin, across=False)

    def connect(self, tx: PortHandle, rx: PortHandle) -> None:
        self._plan.connect(tx, rx)

    def create_input_stream(
        self, port: PortHandle, io_loc: IntVector | None = None, io_buffer_size: int = 1024
    ) -> str:
        return self._stream(port, True, io_loc, io_buffer_size)

    def create_output_stream(
        self, port: PortHandle, io_loc: IntVector | None = None, io_buffer_size: int = 1024
    ) -> str:
        return self._stream(port, False, io_loc, io_buffer_size)

    def create_input_stream_from_loc(self, loc: IntVector, color: Color, prefix: str = "") -> str:
        return self._plan.stream_place(coordinates("loc", loc), color, True, prefix)

    def create_output_stream_from_loc(self, loc: IntVector, color: Color, prefix: str = "") -> str:
        return self._plan.stream_place(coordinates("loc", loc), color, False, prefix)

    def compile(
        self,
        out_prefix: str | os.PathLike[str],
        *,
        libs: Sequence[str | os.PathLike[str]] = (),
        cslc_prefix: str = "",
        save_port_map: bool = False,
        f16_type: FP16TYPE = FP16TYPE.F16,
    ) -> artifacts.SdkCompileArtifacts:
        """`cslc_prefix` has no effect, since the compiler is a part of this package."""
        output = _path("out_prefix", out_prefix)
        if expect("f16_type", f16_type, FP16TYPE) is FP16TYPE.CB16:
            raise InputError("cb16 is not supported, since its bias was never published")
        folders = tuple(_path("each of libs", each) for each in expect_list("libs", libs, object))
        if absent := [each for each in folders if not each.is_dir()]:
            raise InputError(f"{absent[0]}, which is in libs, is not a folder")
        folder.check_writable(output)
        if save_port_map and (port_map := artifacts.port_map_path(output)).exists():
            check_outputs([port_map])

        options = Options(self._plan.arch, bf16=f16_type is FP16TYPE.BF16, import_paths=folders)
        progress = ProgressLines() if world.first else None
        compiled, ports, colors = build(self._plan, options.with_environment(), progress)
        folder.save(folder.Output(compiled.program, compiled.exports, ports=ports), output)
        if save_port_map:
            artifacts.save_port_map(output, ports)
        if colors:
            artifacts.save_colors(output, colors)
        for line in compiled.printed if world.first else ():
            print(line)
        for warning in compiled.warnings if world.first and self._warns else ():
            print(warning, file=sys.stderr)
        return artifacts.SdkCompileArtifacts(output)

    def _stack(self, children: list[CodeRegion], origin: IntVector | None, across: bool) -> int:
        regions = [self._plan.own(each) for each in expect_list("children", children, CodeRegion)]
        if not regions or len(set(regions)) < len(regions):
            raise InputError("a stack needs at least one region, and each of them once")
        x, y = regions[0].origin if origin is None else coordinates("origin", origin)
        length = 0
        for each in regions:
            each.place(*((x + length, y) if across else (x, y + length)))
            length += each.width if across else each.height
        return length

    def _stream(self, port: PortHandle, is_input: bool, io_loc: IntVector | None, size: int) -> str:
        integer("io_buffer_size", size, 1)  # the host's own buffers have no limit
        via = None if io_loc is None else coordinates("io_loc", io_loc)
        return self._plan.stream_port(port, is_input, via)


def _path(what: str, given: object) -> Path:
    if not (isinstance(given, str | os.PathLike) and os.fspath(given)):
        raise InputError(f"{what} must be a path, not {given!r}")
    return Path(given)


def _caller() -> Span:
    """The script's line, which the compiler's messages give as where a PE was placed."""
    frame = traceback.extract_stack(limit=3)[0]
    number = frame.lineno or 1
    return _span(frame.filename, number, linecache.getline(frame.filename, number).rstrip())


@cache  # regions that have the same span share the work of compiling
def _span(file: str, number: int, text: str) -> Span:
    source = Source(file, Path(file), [*[""] * (number - 1), text])
    return Span(source, number, len(text) - len(text.lstrip()) + 1)
