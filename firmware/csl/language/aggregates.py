"""Arrays, structs and unions, written out between braces."""

from typing import Any

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.language.coercion import evaluate_as, from_parts
from waferlab.firmware.csl.language.frame import Frame, evaluates
from waferlab.firmware.csl.types import Type
from waferlab.firmware.csl.values import Value, aggregate


@evaluates(syntax.Initializer)
def _initializer(frame: Frame, node: syntax.Initializer, want: Type | None) -> Value:
    type_: Any = frame.type_from(node.type) if node.type else want
    if node.type and isinstance(type_, types.Array):
        parts = [evaluate_as(frame, each, type_.element) for each in node.values]
    elif node.names and isinstance(type_, types.Record):
        wanted = dict(zip(type_.names or (), type_.types, strict=False))
        pairs = zip(node.values, node.names, strict=True)
        parts = [frame.evaluate(each, wanted.get(name)) for each, name in pairs]
    else:
        parts = [frame.evaluate(each) for each in node.values]
    if node.type:
        return from_parts(frame, node.names, parts, type_)
    return aggregate(types.struct(node.names, tuple([each.type for each in parts])), parts)
