"""From a layout file to a Program: run the layout, then compile each distinct PE once."""

import multiprocessing
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from waferlab.firmware.csl import numbers, syntax, types
from waferlab.firmware.csl.builtins.handles import color
from waferlab.firmware.csl.compiled import Compiled, ExportedName
from waferlab.firmware.csl.language.calls import compile_function
from waferlab.firmware.csl.language.frame import Frame, Phase, Unit
from waferlab.firmware.csl.language.modules import check_params, new_module, start_modules
from waferlab.firmware.csl.options import Options
from waferlab.firmware.csl.pe_program import PeProgram, compile_pe
from waferlab.firmware.csl.placement import UNSET, Placement, Tile
from waferlab.firmware.csl.session import Session
from waferlab.firmware.csl.source import CslError, Span
from waferlab.firmware.csl.values import Value, record, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.regions import Mask, describe

_PYTHON_FRAMES = 20_000  # room for the limits on calls and on nesting
_WORTH_A_PROCESS = 4  # programs

_Job = tuple[Session, list[tuple[Tile, Span]]]
_Result = tuple[PeProgram, dict[str, None], list[str]]  # with its warnings, and what it printed
_job: _Job  # a worker's own


def compile_layout(path: str | os.PathLike[str], options: Options | None = None) -> Compiled:
    """Compile the CSL file that has the `layout` block. A mistake raises InputError."""
    session = Session(options or Options())
    with _deep_recursion():
        placement = _run_layout(session, session.parsed(Path(path), str(path)))
    return compile_placement(session, placement)


def compile_placement(session: Session, placement: Placement) -> Compiled:
    """Compile the PEs of a layout that has been decided. Those with no code only route."""
    with _deep_recursion():
        tiles, index = placement.tiles()
        programs = _compile_all(session, tiles)
    program = _assembled(session, placement, programs, index)
    return Compiled(
        program, tuple(_exports(session, programs)), list(session.warnings), session.printed
    )


@contextmanager
def _deep_recursion() -> Iterator[None]:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _PYTHON_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def _params(options: Options) -> Value:
    def number(given: float) -> Value:
        real = types.COMPTIME_FLOAT
        return whole(given) if isinstance(given, int) else Value(real, numbers.to_bits(real, given))

    colors = {name: color(options.arch, each) for name, each in options.colors.items()}
    return record(**{name: number(each) for name, each in options.params.items()} | colors)


def _run_layout(session: Session, file: syntax.File) -> Placement:
    if not (block := file.layout):
        raise InputError(f"{file.name} has no layout block")
    unit, params = Unit(session, compile_function, is_layout=True), _params(session.options)
    check_params(unit, file, params, block.span)
    Frame(unit, new_module(unit, file, params, "", ()), phase=Phase.LAYOUT).evaluate(
        block, types.VOID
    )
    if not (placement := unit.placement):
        raise CslError(block.span, "this layout never calls @set_rectangle")
    if (missing := placement.without_code()).any():
        raise CslError(block.span, f"@set_tile_code is never called for {describe(missing)}")
    if not placement.runs(file):
        start_modules(unit)  # for the assertions of its comptime blocks
    return placement


def _compile_all(session: Session, tiles: list[tuple[Tile, Span]]) -> list[PeProgram]:
    available = session.options.processes or len(os.sched_getaffinity(0))
    if (processes := min(available, len(tiles) // _WORTH_A_PROCESS)) < 2:
        return [compile_pe(session, *each) for each in tiles]
    # The first is compiled here, so that the workers inherit its parsed files.
    programs = [compile_pe(session, *tiles[0])]
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(processes, context, _start_worker, ((session, tiles),)) as pool:
        for program, warnings, printed in pool.map(_compile_in_worker, range(1, len(tiles))):
            programs.append(program)
            session.warnings |= warnings
            session.printed += printed
    return programs


def _start_worker(job: _Job) -> None:
    global _job
    _job = job


def _compile_in_worker(number: int) -> _Result:
    session, tiles = _job
    session.warnings, session.printed = {}, []
    try:
        return compile_pe(session, *tiles[number]), session.warnings, session.printed
    except InputError as error:
        raise InputError(str(error)) from None


def _assembled(
    session: Session, placement: Placement, programs: list[PeProgram], index: np.ndarray
) -> Program:
    height, width = placement.shape
    program, configs = Program(width, height, session.arch), list(placement.configs)
    for number, chosen in placement.colors.items():
        for each in np.unique(chosen[chosen != UNSET]):
            configs[each].apply(program, number, chosen == each)
    for at, pe in enumerate(programs):
        _place(program, placement, pe, index == at)
    return program


def _place(program: Program, placement: Placement, pe: PeProgram, where: Mask) -> None:
    program.place(pe.image, where)
    for number, (config, origin) in pe.colors.items():
        if (
            number in placement.colors
            and (both := where & (placement.colors[number] != UNSET)).any()
        ):
            raise InputError(
                f"{origin}: error: the layout configures color {number} too, on {describe(both)}"
            )
        config.apply(program, number, where)
    for slot, number in enumerate(pe.filters):
        if number in pe.colors:
            pe.colors[number][0].apply_filter(program, slot, number, where)
            continue
        chosen, configs = placement.colors[number], list(placement.configs)
        for each in np.unique(chosen[where]):
            configs[each].apply_filter(program, slot, number, where & (chosen == each))
    for number in pe.streams_in:
        program.stream_in(number, where)
    for number in pe.streams_out:
        program.stream_out(number, where)


def _exports(session: Session, programs: list[PeProgram]) -> Iterator[ExportedName]:
    found = {name: names for each in programs for name, names in each.parameter_names.items()}
    for name, type_ in session.exported_names.items():
        if isinstance(type_, types.Signature):
            names = found.get(name) or [""] * len(type_.parameters)
            pairs = zip(names, map(str, type_.parameters), strict=True)
            yield ExportedName(name, str(type_), tuple(pairs))
        else:
            yield ExportedName(name, str(type_))
