"""Writes a nest of loops as a loop over tiles, which moves each array's part by DMA."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from waferlab.firmware.sunway.openacc import headers, types
from waferlab.firmware.sunway.openacc.arguments import macro
from waferlab.firmware.sunway.openacc.nests import Nest
from waferlab.firmware.sunway.openacc.parts import Part
from waferlab.firmware.sunway.openacc.polynomials import ZERO, Polynomial
from waferlab.firmware.sunway.openacc.tree import Variable
from waferlab.firmware.sunway.openacc.uses import Mode
from waferlab.firmware.sunway.openacc.writer import Writer


@contextmanager
def tiled(out: Writer, nest: Nest, macros: list[Variable]) -> Iterator[None]:
    """The caller copies the loops themselves, whose headers and subscripts are edited.

    `macros` are the variables whose names are macros round the nest.
    """
    hidden = [part.variable for part in nest.parts if part.variable in macros]
    cpes = "swacc_cpes" if nest.shared else "1"
    out.add(f"swacc_nest *{nest.name} = swacc_open({cpes}, {nest.shared}, {len(nest.parts)});")
    for loop in nest.loops:
        bounds = ", ".join(headers.bounds(loop))
        tile = nest.tiles.get(loop.node, "SWACC_ANY")
        out.add(f"swacc_loop({nest.name}, {bounds}, {tile}); /* {loop.variable.name} */")
    for part in nest.parts:
        _describe(out, nest, part)
    out.add(f"swacc_plan({nest.name}, {'SWACC_HALF' if nest.inner else 'SWACC_ALL'});")
    with out.block(f"while (swacc_next_tile({nest.name})) {{"):
        out.add(*(f"swacc_get_ahead({nest.name}, {_handle(part)});" for part in nest.parts))
        out.add(*(f"#undef {each.name}" for each in hidden))
        for part in nest.parts:
            _view(out, nest, part)
        for at, loop in enumerate(nest.loops):
            headers.restrict(out, loop, f"{nest.name}, {at}")
        yield
        out.at = nest.offset
        written = [part for part in nest.parts if Mode.WRITE in part.mode]
        out.add(*(f"swacc_put({nest.name}, {_handle(part)});" for part in written))
        out.add(*map(macro, hidden))
    for at, loop in enumerate(nest.loops):
        if not nest.shared and not loop.variable.declaration.within(nest.statement):
            out.add(f"{loop.variable.name} = swacc_after({nest.name}, {at});")
    out.add(f"swacc_close({nest.name});")


def outline(nest: Nest, part: Part) -> str:
    """The part that one iteration uses, such as `a[i - 1 .. i + 1][0 .. n - 1]`."""
    text = part.variable.name
    for span in part.spans:
        pairs = zip(span.factors, nest.loops, strict=True)
        start = sum((factor * Polynomial.of(loop.variable.name) for factor, loop in pairs), ZERO)
        ends = dict.fromkeys(str(start + each) for each in (span.low, span.high))
        text += f"[{' .. '.join(ends)}]"
    names = [loop.variable.name for loop in nest.loops]
    text = re.sub(
        r"swacc_(least|greatest)\(\w+, (\d+)\)", lambda end: f"{end[1]} {names[int(end[2])]}", text
    )
    return re.sub(r"swacc_args->|swacc_|\(long\)", "", text)


def _handle(part: Part) -> str:
    return f"swacc_part_{part.variable.name}"


def _describe(out: Writer, nest: Nest, part: Part) -> None:
    handle, name = _handle(part), part.variable.name
    flags = [f"SWACC_{each.name}" for each in (Mode.READ, Mode.WRITE) if each in part.mode]
    flags += ["SWACC_ROWS"] * part.through_rows + ["SWACC_FLAT"] * bool(part.rewritten)
    arguments = f"{nest.name}, {name}, sizeof({part.element}), {' | '.join(flags)}"
    out.add(f"/* {outline(nest, part)} */", f"swacc_part *{handle} = swacc_array({arguments});")
    for at, (span, extent) in enumerate(zip(part.spans, ["0", *part.extents], strict=True)):
        out.add(f"swacc_subscript({handle}, {span.low}, {span.high}, {extent});")
        for loop, factor in enumerate(span.factors):
            if factor:
                out.add(f"swacc_follows({handle}, {loop}, {factor});")
        written = (part.written or part.spans)[at]
        if (written.low, written.high) != (span.low, span.high):
            out.add(f"swacc_writes_only({handle}, {written.low}, {written.high});")
    if Mode.WRITE in part.mode:
        for each in [part.element, *sorted(part.members)]:
            out.add(f"swacc_writes_pieces({handle}, __alignof__({each}));")
    if part.written:
        provided = " && ".join(dict.fromkeys(f"{each} >= 0" for each in part.provided))
        out.add(f"{f'if ({provided}) ' if provided else ''}swacc_writes_all({handle});")


def _view(out: Writer, nest: Nest, part: Part) -> None:
    """Declare a pointer with the array's name, whose subscripts reach the buffer."""
    handle, name = _handle(part), part.variable.name
    lengths = [f"swacc_length({handle}, {at})" for at in range(1, len(part.spans))]
    if part.rewritten:
        rows = [f"swacc_row{at}_{name}" for at in range(1, len(part.spans))]
        out.add(*(f"const long {row} = {each};" for row, each in zip(rows, lengths, strict=True)))
        for place, (index, *rest) in part.rewritten.items():
            text = index.operand
            for at, (row, each) in enumerate(zip(rows, rest, strict=True)):
                text = f"{f'({text})' if at else text} * {row} + {each.operand}"
            out.replace(*place, text)
    if part.through_rows:
        declared = types.declare_pointer(part.element, [], f"*{name}")
    else:
        declared = types.declare_pointer(part.element, [] if part.rewritten else lengths, name)
    out.add(f"{declared} = swacc_wait({nest.name}, {handle});")
