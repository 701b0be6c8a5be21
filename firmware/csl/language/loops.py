"""`while` and `for`: run at comptime, unrolled, or compiled."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count

from waferlab.firmware.csl import limits, syntax, types
from waferlab.firmware.csl.language import memory, places
from waferlab.firmware.csl.language.coercion import evaluate_as
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.flow import check_label, exits_to, join, when
from waferlab.firmware.csl.language.frame import Frame, Jumped, Target, evaluates
from waferlab.firmware.csl.language.operators import binary, select
from waferlab.firmware.csl.language.variables import bind
from waferlab.firmware.csl.types import BOOL, VOID, Type
from waferlab.firmware.csl.values import NOTHING, Value, whole
from waferlab.firmware.errors import InputError

Leave = Callable[[Value], None]  # ends the loop unless a condition holds


def repeat(frame: Frame, turn: Callable[[Leave], None], label: str | None = None) -> None:
    """Compile a loop."""
    code, target = frame.code, Target("break", label)

    def leave_unless(condition: Value) -> None:
        if not condition.known:
            target.exits.append(frame.here(NOTHING)._replace(block=code.branch(condition.data)[1]))
        elif not condition.data:
            target.exits.append(frame.here(NOTHING))
            raise Jumped

    def body() -> Value:
        top = code.enter(code.new_block())
        turn(leave_unless)
        code.jump(top)
        raise Jumped

    frame.depth += 1
    exits = exits_to(frame, target, body)
    frame.depth -= 1
    join(frame, exits, VOID)


def _unroll(frame: Frame, label: str | None, turns: Iterable[object]) -> None:
    """Evaluate each turn now. `turns` does that as it is iterated."""

    def body() -> Value:
        for _ in turns:
            frame.unit.spend(1 if frame.comptime else limits.STEPS_OF_A_FUNCTION)
        return NOTHING

    join(frame, exits_to(frame, Target("break", label), body), VOID)


def _run_body(frame: Frame, node: syntax.While | syntax.For, captures: dict[str, Value]) -> None:
    outer = frame.locals
    frame.locals = outer.copy()
    for name, value in captures.items():
        bind(frame, name, value)
    exits = exits_to(frame, Target("continue", node.label), lambda: frame.evaluate(node.body, VOID))
    frame.locals = outer
    join(frame, exits, VOID)
    if frame.code:
        frame.code.at(node.span)


@evaluates(syntax.While)
def _while(frame: Frame, node: syntax.While, _: Type | None) -> Value:
    def finish_turn() -> None:
        _run_body(frame, node, {})
        if node.step:
            frame.evaluate(node.step, VOID)

    def turn(leave_unless: Leave) -> None:
        leave_unless(evaluate_as(frame, node.condition, BOOL))
        finish_turn()

    def turns() -> Iterator[None]:
        while (condition := evaluate_as(frame, node.condition, BOOL)).data:
            if not condition.known:
                raise frame.error(node.condition, "an inline loop needs this known at comptime")
            finish_turn()
            yield

    check_label(frame, node.label)
    if frame.comptime or node.inline:
        _unroll(frame, node.label, turns())
    else:
        repeat(frame, turn, node.label)
    return NOTHING


@evaluates(syntax.For)
def _for(frame: Frame, node: syntax.For, _: Type | None) -> Value:
    check_label(frame, node.label)
    sequence = places.locate(frame, node.sequence)
    if isinstance(sequence.type, types.Pointer) and isinstance(sequence.type.target, types.Array):
        sequence = places.pointed_to(places.load(frame, sequence))
    type_ = sequence.type
    is_tuple = type(type_) is types.Struct and not type_.names
    if types.is_range(type_):
        bounds = places.load(frame, sequence).data
    elif is_tuple or isinstance(type_, types.Array):
        length = len(type_.types) if is_tuple else type_.count
        counter = types.U16 if length <= types.U16.highest else types.U32
        bounds = tuple(Value(counter, each) for each in (0, length, 1))
    else:
        raise frame.error(node.sequence, f"a for loop needs an array or a range, not {type_}")

    def turn(number: Value, index: Value) -> None:
        item = number
        if not types.is_range(type_):
            item, index = places.load(frame, places.element(frame, sequence, number)), number
        _run_body(frame, node, {node.element: item} | ({node.index: index} if node.index else {}))

    if not (frame.comptime or node.inline or is_tuple or type_.size is None):
        count_through(frame, bounds, turn, node.label)
    elif all(each.known for each in bounds):
        start, stop, step = (each.data for each in bounds)
        turns = range(max(0, -((start - stop) // step)))  # counted, since the start may be late
        numbers = (Value(bounds[0].type, start + step * at) for at in turns)
        indices = (Value(types.U16, types.U16.wrap(each)) for each in count())
        _unroll(frame, node.label, map(turn, numbers, indices))
    else:
        raise InputError("an inline loop needs its range known at comptime")
    return NOTHING


def count_through(
    frame: Frame,
    bounds: tuple[Value, ...],
    turn: Callable[[Value, Value], None],
    label: str | None = None,
) -> None:
    """Compile a loop over (start, stop, step). `turn` gets each number, and its index."""
    start, stop, step = bounds
    type_ = start.type
    unsigned = types.integer(type_.bits, False)
    rises = binary(frame, step, ">", whole(0))
    number_slot, index_slot = memory.slot(frame, type_), memory.slot(frame, types.U16)
    memory.store(frame, start, number_slot)
    memory.store(frame, Value(types.U16, 0), index_slot)

    def gap(low: Value, high: Value) -> Value:
        """How far `high` is from `low` in the step's direction, which cannot overflow."""
        both = binary(frame, high, "-", low), binary(frame, low, "-", high)
        return convert(frame, select(frame, rises, *both), unsigned)

    def one_turn(leave_unless: Leave) -> None:
        number = memory.load(frame, type_, number_slot)
        index = memory.load(frame, types.U16, index_slot)
        turn(number, index)
        following = binary(frame, number, "+", step)
        if step.known and abs(step.data) == 1:
            leave_unless(binary(frame, following, "!=", stop))
        else:
            leave_unless(binary(frame, gap(number, stop), ">", gap(Value(type_, 0), step)))
        memory.store(frame, following, number_slot)
        memory.store(frame, binary(frame, index, "+", whole(1)), index_slot)

    sides = binary(frame, start, "<", stop), binary(frame, start, ">", stop)
    when(frame, select(frame, rises, *sides), lambda: repeat(frame, one_turn, label))
