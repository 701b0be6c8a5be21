"""C for the bounds of a tiled loop, and for its header within one tile."""

import re

from waferlab.firmware.sunway.openacc import types
from waferlab.firmware.sunway.openacc.loops import Loop
from waferlab.firmware.sunway.openacc.source import closing
from waferlab.firmware.sunway.openacc.subscripts import Evaluator
from waferlab.firmware.sunway.openacc.tree import Node
from waferlab.firmware.sunway.openacc.writer import Writer


def restrict(out: Writer, loop: Loop, which: str) -> None:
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


def bounds(loop: Loop) -> tuple[str, str, str]:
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
        without_comments = "".join(own if seen == '"' else seen for seen, own in letters)
        return re.sub(r"\s*\n\s*", " ", without_comments)
    if (value := Evaluator(set()).value(bound)) is None:
        raise bound.error("a macro hides this loop's bounds; write the loop out")
    return str(value)
