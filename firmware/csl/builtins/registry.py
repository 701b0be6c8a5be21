"""The table of builtins, and how one reads its arguments."""

from collections.abc import Callable
from typing import Any, NamedTuple

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.language.coercion import evaluate_as, known_as
from waferlab.firmware.csl.language.frame import Frame, Phase, evaluates
from waferlab.firmware.csl.late.group import before_effect
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.types import Type
from waferlab.firmware.csl.values import NOTHING, Value, record
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.features import Feature, Needs

MANY = 1 << 16  # arguments

# These only give a value. One that is left out is merely slower to compile for a large layout.
_PURE = frozenset(
    """as assert bitcast comptime_assert concat_structs constants dimensions element_count
    element_type field fp16 get_array get_int get_rectangle has_field is_arch is_comptime
    is_same_type ptrcast range range_start range_step range_stop rank strcat strlen tile_arch
    tile_fma tile_require tile_sqrt tile_type type_of zeros""".split()  # noqa: SIM905
)


class Call:
    """One use of a builtin. Each argument is evaluated when it is asked for, by its position."""

    __slots__ = ("frame", "node", "unit", "want")

    def __init__(self, frame: Frame, node: syntax.BuiltinCall, want: Type | None) -> None:
        self.frame, self.node, self.want, self.unit = frame, node, want, frame.unit

    def __len__(self) -> int:
        return len(self.node.arguments)

    def value(self, at: int, *kinds: Type | type[Type], wanted: str = "") -> Value:
        """The argument, which must have one of the types or kinds of type, if any are given."""
        return self._checked(at, self.frame.evaluate(self.node.arguments[at]), kinds, wanted)

    def known(self, at: int, *kinds: Type | type[Type], wanted: str = "") -> Value:
        return self._checked(at, self.frame.at_comptime(self.node.arguments[at]), kinds, wanted)

    def coerced(self, at: int, to: Type) -> Value:
        return evaluate_as(self.frame, self.node.arguments[at], to)

    def data(self, at: int, to: Type) -> Any:
        return known_as(self.frame, self.node.arguments[at], to)

    def number(self, at: int) -> int:
        return int(self.known(at, types.Integer, wanted="an integer").data)

    def text(self, at: int) -> str:
        return str(self.data(at, types.STRING).decode(errors="replace"))

    def file_name(self, at: int) -> str:
        if "\0" in (name := self.text(at)):
            raise self.error(at, "a file's name cannot have a zero byte")
        return name

    def type(self, at: int, kind: type[Type] = Type, wanted: str = "") -> Any:
        if not isinstance(found := self.frame.type_from(self.node.arguments[at]), kind):
            raise self.error(at, f"expected {wanted}, not {found}")
        return found

    def optional(self, at: int) -> Value:
        """A struct of settings, which may be left out."""
        return self.value(at) if at < len(self) else record()

    def error(self, at: int, cause: str) -> InputError:
        return self.frame.error(self.node.arguments[at], cause)

    def emit(self, action: Callable[[Frame], object]) -> None:
        """Emit code here or, from a top-level comptime block, where the PE starts."""
        if self.frame.comptime:
            self.unit.setup.startup.append((self.node.span, action))
        else:
            self.frame.code.at(self.node.span)
            action(self.frame)

    def _checked(self, at: int, value: Value, kinds: tuple[Any, ...], wanted: str) -> Value:
        for kind in kinds:
            if value.type is kind or (isinstance(kind, type) and isinstance(value.type, kind)):
                return value
        if kinds:
            raise self.error(
                at, f"expected {wanted or ' or '.join(map(str, kinds))}, not {value.type}"
            )
        return value


Handler = Callable[[Call], Value | None]


class Builtin(NamedTuple):
    handler: Handler
    least: int
    most: int
    phases: tuple[Phase, ...]
    needs: Needs


BUILTINS: dict[str, Builtin] = {}


def builtin(
    names: str,
    least: int,
    most: int | None = None,
    *,
    only: tuple[Phase, ...] = (),
    needs: Feature | None = None,
) -> Callable[[Handler], Handler]:
    """Register a handler under each of the names, with its counts of arguments and its phases."""

    def register(handler: Handler) -> Handler:
        for name in names.split():
            BUILTINS[name] = Builtin(handler, least, most or least, only, (needs,) if needs else ())
        return handler

    return register


LAYOUT, SETUP, RUN = (Phase.LAYOUT,), (Phase.SETUP,), (Phase.RUN,)


@evaluates(syntax.BuiltinCall)
def _builtin_call(frame: Frame, node: syntax.BuiltinCall, want: Type | None) -> Value:
    name = node.name
    if name not in BUILTINS:
        raise InputError(f"there is no builtin @{name}{suggestion(name, BUILTINS)}")
    handler, least, most, phases, needs = BUILTINS[name]
    if not least <= len(node.arguments) <= most:
        count = (
            least if least == most else f"{least} or more" if most == MANY else f"{least} to {most}"
        )
        plural = "s" * (count != 1)
        raise InputError(f"@{name} takes {count} argument{plural}, not {len(node.arguments)}")
    if phases:
        phase = Phase.RUN if not frame.comptime else frame.phase
        if phase not in phases or (phase is Phase.RUN and frame.comptime):
            raise InputError(f"@{name} may only be used {' or '.join(p.value for p in phases)}")
    if needs:
        require(frame.unit.arch, f"@{name}", *needs)
    if name not in _PURE:
        before_effect()
    return handler(Call(frame, node, want)) or NOTHING
