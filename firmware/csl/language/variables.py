"""Local declarations, and assignment."""

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.language import memory
from waferlab.firmware.csl.language.coercion import coerce, evaluate_as
from waferlab.firmware.csl.language.frame import Frame, evaluates
from waferlab.firmware.csl.language.modules import check_variable, declared_alignment
from waferlab.firmware.csl.language.operators import as_written
from waferlab.firmware.csl.language.places import Place, load, locate, store, variable_named
from waferlab.firmware.csl.language.type_expressions import type_of_value
from waferlab.firmware.csl.types import Type
from waferlab.firmware.csl.values import NOTHING, Reference, Storage, Value, Variable, zero
from waferlab.firmware.errors import InputError


def bind(frame: Frame, name: str, value: Value) -> None:
    """Declare a const."""
    frame.locals[name] = Variable(name, value.type, Storage.CONSTANT, value)


@evaluates(syntax.VariableDeclaration)
def _declaration(frame: Frame, node: syntax.VariableDeclaration, _: Type | None) -> Value:
    if node.kind == "param" or node.storage:
        raise InputError(f"`{node.storage or node.kind}` belongs at the top level of a file")
    for attribute in node.attributes:
        if attribute.name != "align":
            raise frame.error(attribute, f"only a global has a {attribute.name}")
    type_ = type_of_value(frame, node.type) if node.type else None
    if node.value:
        value = evaluate_as(frame, node.value, type_) if type_ else frame.evaluate(node.value)
    else:
        assert type_
        frame.unit.spend_on(type_)
        value = zero(type_)
    variable = Variable(node.name, value.type, Storage.CONSTANT, value)
    if node.attributes:
        variable.alignment = declared_alignment(frame, node)
    if node.kind == "var" and frame.comptime:
        variable.storage, variable.flow = Storage.COMPTIME, (frame.depth, len(frame.targets))
        if type_ is types.ANY_STRUCT:
            variable.type = type_
    elif node.kind == "var":
        check_variable(frame.unit, node.name, value.type)
        slot = memory.slot(frame, value.type, variable.alignment)
        memory.store(frame, value, slot)
        variable.storage, variable.value = Storage.STACK, Value(types.ADDRESS, slot, False)
    frame.locals[node.name] = variable
    return NOTHING


@evaluates(syntax.Assignment)
def _assignment(frame: Frame, node: syntax.Assignment, _: Type | None) -> Value:
    if isinstance(node.left, syntax.Name) and node.left.text == "_":
        frame.evaluate(node.right, types.VOID)
        return NOTHING
    place = locate(frame, node.left)
    if place.const:
        raise InputError(_why_constant(frame, node.left, place))
    if node.operator:
        shifts = node.operator in ("<<", ">>")
        right = frame.evaluate(node.right, None if shifts else place.type)
        value = coerce(frame, as_written(frame, node, load(frame, place), right), place.type)
    else:
        value = evaluate_as(frame, node.right, place.type)
    store(frame, place, value)
    return NOTHING


def _why_constant(frame: Frame, node: syntax.Node, place: Place) -> str:
    while isinstance(node, syntax.Index | syntax.Member):
        node = node.owner
    if place.indirect or not isinstance(node, syntax.Name):
        what = "what this points to" if place.indirect else "this"
        return f"{what} is constant, so it cannot be assigned to"
    if variable_named(frame, node).storage is Storage.COMPTIME:
        return f"this part of the comptime var {node.text} is found only at run time"
    name = place.at.variable.name if isinstance(place.at, Reference) else node.text
    return f"{name or 'this'} is constant, so it cannot be assigned to"
