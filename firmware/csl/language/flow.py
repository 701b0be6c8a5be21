"""Blocks, conditions and jumps.

Each way out of a construct is noted as an Exit, and they are joined when all have been seen. At
comptime there is only ever one, so the same code serves for both.
"""

from collections.abc import Callable, Iterable
from typing import Any

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.codegen.ir import Block
from waferlab.firmware.csl.language import memory
from waferlab.firmware.csl.language.coercion import coerce, common_type, evaluate_as, known_as
from waferlab.firmware.csl.language.frame import Exit, Frame, Jumped, Target, evaluates
from waferlab.firmware.csl.late.number import each as for_each_tile
from waferlab.firmware.csl.late.number import pinned
from waferlab.firmware.csl.types import BOOL, VOID, Type
from waferlab.firmware.csl.values import NOTHING, Value, boolean, show
from waferlab.firmware.errors import InputError

Arm = tuple[Block, Callable[[], Value]]


def join(frame: Frame, exits: list[Exit], want: Type | None) -> Value:
    """Go on from where the exits meet, with the value that they bring."""
    if not exits:
        raise Jumped
    code, values = frame.code, [each.value for each in exits]
    if len(exits) == 1:
        if code:
            code.block = exits[0].block
        return NOTHING if want is VOID else values[0]
    result, slot = NOTHING if want is VOID else values[0], None
    if want is not VOID and not (result.known and all(each == result for each in values)):
        type_ = _joined_type(values, want)
        if type_.size is None:
            raise InputError(
                f"this is chosen at run time, so it cannot have the type {type_}; "
                "give it another with @as"
            )
        slot = memory.slot(frame, type_)
    end = code.new_block()
    for code.block, value in exits:
        if slot:
            memory.store(frame, coerce(frame, value, type_), slot)
        code.jump(end)
    code.block = end
    return memory.load(frame, type_, slot) if slot else result


def _joined_type(values: list[Value], want: Type | None) -> Any:
    """The wanted type serves where the arms have none in common that can exist at run time."""
    usable = want is not None and want.size is not None
    try:
        type_ = common_type(values)
    except InputError:
        if not usable:
            raise
        return want
    return want if usable and (type_.size is None or isinstance(type_, types.Struct)) else type_


def branches(frame: Frame, arms: Iterable[Arm], want: Type | None) -> Value:
    """Evaluate arms of which one is chosen at run time."""
    exits = []
    frame.depth += 1
    for frame.code.block, arm in arms:
        try:
            exits.append(frame.here(arm()))
        except Jumped:
            continue
    frame.depth -= 1
    return join(frame, exits, want)


def when(frame: Frame, condition: Value, action: Callable[[], object]) -> None:
    """Do something only if a condition holds, which need not be known."""

    def arm() -> Value:
        action()
        return NOTHING

    if not condition.known:
        then, otherwise = frame.code.branch(condition.data)
        branches(frame, [(then, arm), (otherwise, lambda: NOTHING)], VOID)
    elif condition.data:
        action()


def exits_to(frame: Frame, target: Target, body: Callable[[], Value]) -> list[Exit]:
    """The jumps that `body` makes to the target, and its own end if it gets there."""
    frame.targets.append(target)
    try:
        target.exits.append(frame.here(body()))
    except Jumped:
        pass
    finally:
        frame.targets.pop()
    return target.exits


def check_label(frame: Frame, label: str | None) -> None:
    if label and any(each.label == label for each in frame.targets):
        raise InputError(f"the label {label} is already in use here")


def run_statements(frame: Frame, node: syntax.Block) -> Value:
    outer = frame.locals
    frame.locals = outer.copy()
    try:
        for statement in node.statements:
            if frame.code:
                frame.code.at(statement.span)
            frame.evaluate(statement, VOID)
    finally:
        frame.locals = outer
    return NOTHING


@evaluates(syntax.Block)
def _block(frame: Frame, node: syntax.Block, want: Type | None) -> Value:
    if not node.label:
        return run_statements(frame, node)
    check_label(frame, node.label)
    target = Target("block", node.label, want)

    def body() -> Value:
        run_statements(frame, node)
        for _, value in target.exits:
            if value.type is not VOID:
                cause = f"{node.label} can end without a break, so no break can give it a value"
                raise frame.error(node, cause)
        return NOTHING

    return join(frame, exits_to(frame, target, body), want)


@evaluates(syntax.Jump)
def _jump(frame: Frame, node: syntax.Jump, _: Type | None) -> Value:
    kinds = ("break", "block") if node.kind == "break" and node.label else (node.kind,)
    for target in reversed(frame.targets):
        if target.kind in kinds and node.label in (None, target.label):
            break
    else:
        where = "a function" if node.kind == "return" else "a loop"
        labelled = f"anything labelled {node.label}" if node.label else where
        raise InputError(f"this {node.kind} is not inside {labelled}")
    if target.kind == "block":
        value = frame.evaluate(node.value, target.want) if node.value else NOTHING
    elif node.value:
        value = evaluate_as(frame, node.value, target.want or VOID)
    else:
        value = coerce(frame, NOTHING, target.want or VOID)
    target.exits.append(frame.here(value))
    raise Jumped


@evaluates(syntax.Comptime)
def _comptime(frame: Frame, node: syntax.Comptime, want: Type | None) -> Value:
    return frame.at_comptime(node.body, want)


@evaluates(syntax.If)
def _if(frame: Frame, node: syntax.If, want: Type | None) -> Value:
    def arm(body: syntax.Node | None) -> Value:
        return frame.evaluate(body, want) if body else NOTHING

    condition = evaluate_as(frame, node.condition, BOOL)
    if condition.known:
        return arm(node.then if condition.data else node.otherwise)
    then, otherwise = frame.code.branch(condition.data)
    arms = [(then, lambda: arm(node.then)), (otherwise, lambda: arm(node.otherwise))]
    return branches(frame, arms, want)


@evaluates(syntax.Logical)
def _logical(frame: Frame, node: syntax.Logical, _: Type | None) -> Value:
    settled = boolean(node.operator == "or")
    left = evaluate_as(frame, node.left, BOOL)
    if left.known:
        return left if left == settled else evaluate_as(frame, node.right, BOOL)
    blocks = frame.code.branch(left.data)
    short, long = blocks if settled.data else reversed(blocks)
    arms = [(long, lambda: evaluate_as(frame, node.right, BOOL)), (short, lambda: settled)]
    return branches(frame, arms, BOOL)


@evaluates(syntax.Switch)
def _switch(frame: Frame, node: syntax.Switch, want: Type | None) -> Value:
    subject = frame.evaluate(node.subject)
    cases, otherwise = _cases(frame, node, subject.type)
    if subject.known:
        if not (chosen := pinned(for_each_tile(cases.get, subject.data, otherwise))):
            raise frame.error(node.subject, f"no case of this switch is for {show(subject)}")
        return frame.evaluate(chosen.body, want)
    code = frame.code
    blocks = {prong: code.new_block() for prong in node.prongs}
    default = blocks[otherwise] if otherwise else code.new_block()
    table = {key: blocks[prong] for key, prong in cases.items()}
    code.switch(subject.type.llvm, subject.data, table, default)
    if not otherwise:
        code.block = default
        code.halt()  # an enum can be given a value that is no member's

    def arm(prong: syntax.Prong) -> Value:
        code.at(prong.span)
        return frame.evaluate(prong.body, want)

    arms: Any = [(block, lambda prong=prong: arm(prong)) for prong, block in blocks.items()]
    return branches(frame, arms, want)


def _cases(frame: Frame, node: syntax.Switch, type_: Any) -> tuple[dict[Any, syntax.Prong], Any]:
    """The prong for each value, and the `else`."""
    named = type_ in (BOOL, types.TYPE, types.STRING)
    if not (named or isinstance(type_, types.Integer | types.Enum | types.Handle)):
        raise frame.error(node.subject, f"a switch needs an integer or an enum, not {type_}")
    if not isinstance(type_, types.Integer | types.Enum) and type_ is not types.DIRECTION:
        frame.forbidden(f"a switch on {type_}", "use `if`", node.subject)
    cases: dict[Any, syntax.Prong] = {}
    otherwise = None
    for prong in node.prongs:
        if not prong.cases:
            if otherwise:
                raise frame.error(prong, "a switch has only one else")
            otherwise = prong
        for case in prong.cases:
            if (key := known_as(frame, case, type_)) in cases:
                raise frame.error(case, "this case is already covered")
            cases[key] = prong
    if otherwise:
        return cases, otherwise
    if isinstance(type_, types.Enum):
        if missing := [name for name, key in type_.members.items() if key not in cases]:
            raise InputError(f"this switch needs an else, or a case for {', '.join(missing)}")
    elif len(cases) < (5 if type_ is types.DIRECTION else 1 << (type_.bits or 64)):
        raise InputError(f"this switch needs an else, since it does not cover every {type_}")
    return cases, None
