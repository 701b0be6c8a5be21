"""Writes a nest of loops as a loop over tiles, which moves each array's part by DMA."""

from collections.abc import Iterator
from contextlib import contextmanager

from waferlab.firmware.sunway.openacc import types
from waferlab.firmware.sunway.openacc.arguments import macro
from waferlab.firmware.sunway.openacc.loops import Loop
from waferlab.firmware.sunway.openacc.nests import Nest
from waferlab.firmware.sunway.openacc.parts import Part
from waferlab.firmware.sunway.openacc.polynomials import ZERO, Polynomial
from waferlab.firmware.sunway.openacc.source import closing
from waferlab.firmware.sunway.openacc.subscripts import Evaluator
from waferlab.firmware.sunway.openacc.tree import Node
from waferlab.firmware.sunway.openacc.uses import Mode
from waferlab.firmware.sunway.openacc.writer import Writer


@contextmanager
def tiled(out: Writer, nest: Nest) -> Iterator[None]:
    """The caller copies the loops themselves, whose headers and subscripts are edited."""
    hidden = [part.variable for part in nest.parts if part.variable in nest.macros]
    cpes = "swacc_cpes" if nest.shared else "1"
    out.add(f"swacc_nest *{nest.name} = swacc_open({cpes}, {nest.shared}, {len(nest.parts)});")
    for loop in nest.loops:
        bounds = ", ".join(_bounds(loop))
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
            _restrict(out, loop, f"{nest.name}, {at}")
        yield
        out.at = nest.offset
        written = [part for part in nest.parts if Mode.WRITE in part.mode]
        out.add(*(f"swacc_put({nest.name}, {_handle(part)});" for part in written))
        out.add(*map(macro, hidden))
    for at, loop in enumerate(nest.loops):
        if (
            not nest.shared
            and not loop.declares
            and not loop.variable.declaration.within(nest.statement)
        ):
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
    return text


def _handle(part: Part) -> str:
    return f"swacc_part_{part.variable.name}"


def _describe(out: Writer, nest: Nest, part: Part) -> None:
    handle, name = _handle(part), part.variable.name
    flags = [f"SWACC_{each.name}" for each in (Mode.READ, Mode.WRITE) if each in part.mode]
    flags += ["SWACC_ROWS"] * part.through_rows + ["SWACC_FLAT"] * bool(part.rewritten)
    out.add(
        f"/* {outline(nest, part)} */",
        f"swacc_part *{handle} = swacc_array({nest.name}, {name}, sizeof({part.element}), {' | '.join(flags)});",
    )
    for at, (span, extent) in enumerate(zip(part.spans, ["0", *part.extents], strict=True)):
        out.add(f"swacc_subscript({handle}, {span.low}, {span.high}, {extent});")
        for loop, factor in enumerate(span.factors):
            if factor:
                out.add(f"swacc_follows({handle}, {loop}, {factor});")
        if (
            (part.written
            and part.written[at].low != span.low)
            or (part.written
            and part.written[at].high != span.high)
        ):
            out.add(
                f"swacc_writes_only({handle}, {part.written[at].low}, {part.written[at].high});"
            )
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


def _restrict(out: Writer, loop: Loop, which: str) -> None:
    """Make the loop run over one tile."""
    name, type_ = loop.variable.name, types.bare(loop.variable.declaration.type)
    first, end = f"swacc_first_{name}", f"swacc_end_{name}"
    out.add(f"const {type_} {first} = swacc_first({which}), {end} = swacc_end({which});")
    sign = "+" if loop.sign > 0 else "-"
    advance = f"{name} {sign}= {_text(loop, loop.step)}" if loop.step else f"{name}{sign * 2}"
    start = f"{type_} {name}" if loop.declares else name
    node, source = loop.node, out.source
    header_end = closing(source.code, source.code.index("(", node.begin))
    if node.from_macro and source.code[source.next_token(_word_end(node))] != "(":
        header_end = _word_end(node)
    if not node.begin < header_end <= loop.body.begin or (
        node.from_macro and source.next_token(header_end) != loop.body.begin
    ):
        raise node.error("a macro hides this loop's body; write the loop out")
    out.replace(node.begin, header_end, f"for ({start} = {first}; {name} != {end}; {advance})")


def _word_end(node: Node) -> int:
    return node.begin + int(node.data["range"]["begin"]["expansionLoc"]["tokLen"])


def _bounds(loop: Loop) -> tuple[str, str, str]:
    """The first value, the limit that is not reached, and the step."""
    limit, is_inclusive = _text(loop, loop.limit), loop.comparison in ("<=", ">=")
    if not types.is_integer(loop.limit.type):
        limit = f"(long)__builtin_{'floor' if loop.ascends == is_inclusive else 'ceil'}({limit})"
    if is_inclusive:
        limit = f"{_operand(limit)} {'+' if loop.ascends else '-'} 1L"
    step = _text(loop, loop.step) if loop.step else "1"
    backwards = f"-{step}" if step.isdigit() else f"-(long)({step})"
    return _text(loop, loop.first), limit, step if loop.sign > 0 else backwards


def _operand(text: str) -> str:
    return text if text.isdigit() else f"({text})"


def _text(loop: Loop, bound: Node) -> str:
    """One line of C for a bound: the user's own, unless a macro has more than the bound in it."""
    source = bound.unit.source
    others = [
        each for part in loop.node.children[:4] for each in part if each.kind == "DeclRefExpr"
    ]
    is_own = not loop.node.from_macro and not any(
        bound.begin <= each.begin < bound.end and not each.within(bound) for each in others
    )
    if is_own and not (bound is loop.first and bound.begin == loop.variable.declaration.begin):
        letters = zip(source.code[bound.begin : bound.end], bound.text, strict=True)
        return (
            "".join(own if seen == '"' else seen for seen, own in letters)
            .replace("\n", " ")
            .replace("\r", "")
        )
    if (value := Evaluator(set()).value(bound)) is None:
        raise bound.error("a macro hides this loop's bounds; write the loop out")
    return str(value)
