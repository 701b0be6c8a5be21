"""From a layout file to a Program: run the layout, then compile its distinct PEs."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from waferlab.firmware.csl import numbers, syntax, types
from waferlab.firmware.csl.assembling import assembled
from waferlab.firmware.csl.builtins.handles import color
from waferlab.firmware.csl.compiled import Compiled, ExportedName
from waferlab.firmware.csl.language.calls import compile_function
from waferlab.firmware.csl.language.frame import Frame, Phase, Unit
from waferlab.firmware.csl.language.modules import check_params, new_module, start_modules
from waferlab.firmware.csl.options import Options
from waferlab.firmware.csl.pe_program import PeProgram
from waferlab.firmware.csl.placement import Placement
from waferlab.firmware.csl.session import Progress, Session
from waferlab.firmware.csl.sharing import Outcome, Tiles, compile_tiles
from waferlab.firmware.csl.source import CslError
from waferlab.firmware.csl.values import Value, record, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import describe

_PYTHON_FRAMES = 20_000  # room for the limits on calls and on nesting


def compile_layout(
    path: str | os.PathLike[str], options: Options | None = None, progress: Progress | None = None
) -> Compiled:
    """Compile the CSL file that has the `layout` block. A mistake raises InputError."""
    session = Session(options or Options(), progress)
    with _deep_recursion():
        placement = _run_layout(session, session.parsed(Path(path), str(path)))
    return compile_placement(session, placement)


def compile_placement(session: Session, placement: Placement) -> Compiled:
    """Compile the PEs of a layout that has been decided. Those with no code only route."""
    with _deep_recursion():
        tiles, index = placement.tiles()
        outcomes = _compile_all(session, tiles, index)
    program = assembled(session.arch, placement, outcomes, index)
    programs = [each.program for each in outcomes if each.program]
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


def _compile_all(session: Session, tiles: Tiles, index: np.ndarray) -> list[Outcome]:
    def show(done: int) -> None:
        session.progress(f"compiling: {done:,} of {len(tiles):,} distinct PEs")

    show(0)
    outcomes = compile_tiles(session, tiles, show)
    printed: dict[int, tuple[str, ...]] = {}
    warned: set[tuple[str, str]] = set()
    for outcome in outcomes:
        if outcome.error:
            span = tiles[first := outcome.members[0]][1]
            is_unclear = sum(each == span for _, each in tiles) > 1
            raise InputError(outcome.error + f"\n  on {describe(index == first)}" * is_unclear)
        session.warnings |= {text: None for text in outcome.warnings if _gist(text) not in warned}
        warned.update(map(_gist, outcome.warnings))
        printed.update(
            zip(outcome.members.tolist(), zip(*outcome.printed, strict=True), strict=False)
        )
    session.printed += [line for number in sorted(printed) for line in printed[number]]
    return outcomes


def _gist(warning: str) -> tuple[str, str]:
    """Its place, and its text less the numbers, which may be all that differs between PEs."""
    place, _, text = warning.partition("warning: ")
    return place, re.sub(r"-?\b\d[\d,]*", "", text)


def _exports(session: Session, programs: list[PeProgram]) -> Iterator[ExportedName]:
    found = {name: names for each in programs for name, names in each.parameter_names.items()}
    for name, type_ in session.exported_names.items():
        if isinstance(type_, types.Signature):
            names = found.get(name) or [""] * len(type_.parameters)
            pairs = zip(names, map(str, type_.parameters), strict=True)
            yield ExportedName(name, str(type_), tuple(pairs))
        else:
            yield ExportedName(name, str(type_))
