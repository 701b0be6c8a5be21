"""Where evaluation stands: in which program, module and function, and whether at comptime."""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from waferlab.firmware.csl import limits, syntax, types
from waferlab.firmware.csl.codegen.dsrs import Registers
from waferlab.firmware.csl.codegen.ir import Block, Code, Listing
from waferlab.firmware.csl.late.paths import rejoining
from waferlab.firmware.csl.pe_setup import Setup
from waferlab.firmware.csl.placement import Placement
from waferlab.firmware.csl.queue_numbers import QueueNumbers
from waferlab.firmware.csl.session import Session
from waferlab.firmware.csl.source import Chain, CslError, Span, located
from waferlab.firmware.csl.type_facts import halves_in
from waferlab.firmware.csl.types import Type
from waferlab.firmware.csl.values import Address, Reference, Value, Variable
from waferlab.firmware.errors import InputError

Handler = TypeVar("Handler", bound=Callable[..., Value])
_HANDLERS: dict[type, Callable[[Frame, Any, Type | None], Value]] = {}
_BRANCHING = (syntax.Call, syntax.For, syntax.If, syntax.Logical, syntax.Switch, syntax.While)


def evaluates(kind: type[syntax.Node]) -> Callable[[Handler], Handler]:
    """Register a function of (frame, node, want).

    `want` is the type that the result will become, if known. With `void` it is thrown away.
    """

    def register(handler: Handler) -> Handler:
        _HANDLERS[kind] = rejoining(handler, Jumped) if kind in _BRANCHING else handler
        return handler

    return register


@dataclass(eq=False)
class Module:
    """One import of a file. Its globals are evaluated when they are first needed."""

    file: syntax.File
    params: dict[str, Value]
    prefix: str = ""  # of its symbols
    imports: Chain = ()
    variables: dict[str, Variable] = field(default_factory=dict)
    unfinished: set[str] = field(default_factory=set)


class Function(NamedTuple):
    module: Module
    declaration: syntax.FunctionDeclaration

    def as_address(self) -> Address:
        return Address(self, 0)


class Link(NamedTuple):
    """What has a link name: its export, or until that is seen, its first declaration."""

    declaration: syntax.Declaration
    type: Type
    variable: Variable | None = None


class Unit:
    """One PE's program, or the layout. `compile_function` gives a plain function's symbol."""

    def __init__(
        self,
        session: Session,
        compile_function: Callable[[Unit, Function], str],
        is_layout: bool = False,
    ) -> None:
        self.session, self.arch, self.compile_function = session, session.arch, compile_function
        self.listing, self.setup, self.registers = Listing(), Setup(), Registers(self.arch)
        self.is_layout, numbers = is_layout, session.queue_numbers
        self.queue_numbers = numbers if is_layout else QueueNumbers(self.arch, numbers)
        self.shared: dict[str, Variable] = {}  # by the name that `@tile_variable` is given
        self.placement: Placement | None = None
        self.layout_modules: dict[tuple[syntax.File, Value], Module] = {}  # by file and params
        self.symbols: dict[Hashable, str] = {}  # of variables, constants and functions
        self.copies: dict[Reference, Variable] = {}  # of the parts of consts that have addresses
        self.links: dict[str, Link] = {}
        self.unstarted: deque[Module] = deque()  # whose comptime blocks have yet to run
        self.unfinished: list[tuple[Span, Callable[[], None]]] = []  # needs the whole program seen
        self.rpc: Span | None = None
        self.steps = self.depth = 0

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > (limit := self.session.options.steps):
            raise InputError(
                f"comptime evaluation has taken {limit:,} steps, which is the limit; "
                "if it does end, raise that with --max-inlined-iterations"
            )

    def spend_on(self, type_: Type) -> None:
        """Count the making or copying of a value."""
        self.spend(type_.parts // limits.PARTS_OF_A_STEP)

    def check_half(self, type_: Type) -> None:
        """Refuse a type at run time if it has a 16-bit float other than the program's."""
        for other in halves_in(type_):
            if other is not self.session.half:
                flag = "" if other is types.CB16 else f", or compile with --fp16-format={other}"
                raise InputError(
                    f"{other} exists only at comptime, since the program's 16-bit float is "
                    f"{self.session.half}; use @fp16(){flag}"
                )

    def descend(self) -> None:
        """Go one call deeper. The caller takes 1 from `depth` when it is done."""
        if self.depth == limits.CALL_DEPTH:
            raise InputError(f"calls go {limits.CALL_DEPTH} deep here, which is the limit")
        self.depth += 1


class Phase(enum.Enum):
    """What the outermost code is. Its value completes "this may only be used ..."."""

    LAYOUT = "in a layout block"
    SETUP = "in a top-level comptime block"
    RUN = "at run time"
    OTHER = ""


class Exit(NamedTuple):
    block: Block | None
    value: Value


@dataclass(slots=True, eq=False)
class Target:
    """Where `break`, `continue` or `return` goes. `exits` are the jumps to it so far."""

    kind: str
    label: str | None = None
    want: Type | None = None
    exits: list[Exit] = field(default_factory=list)


class Jumped(Exception):
    """Control does not get past this point. What follows is not even checked."""


class Frame:
    """A function's body, or a top-level block or initializer. It has `code` if that runs."""

    __slots__ = (
        "code",
        "comptime",
        "declaring",
        "depth",
        "inlined_at",
        "latest",
        "locals",
        "module",
        "phase",
        "targets",
        "unit",
    )

    def __init__(
        self, unit: Unit, module: Module, code: Code | None = None, phase: Phase = Phase.OTHER
    ) -> None:
        self.unit, self.module, self.phase = unit, module, phase
        self.code: Any = code
        self.comptime = code is None
        self.locals: dict[str, Variable] = {}
        self.targets: list[Target] = []
        self.depth = 0  # of branches and loops that are decided at run time
        self.declaring = ""  # the global whose initializer this is
        self.inlined_at: tuple[Span, ...] = ()  # the calls that are expanded here, innermost first
        self.latest: syntax.Node | None = None  # what was evaluated last

    def evaluate(self, node: syntax.Node, want: Type | None = None) -> Value:
        try:
            value = _HANDLERS[type(node)](self, node, want)
        except InputError as error:
            raise self.error(node, error) from None
        except RecursionError:
            raise self.error(node, "calls and expressions are nested too deeply") from None
        self.latest = node
        return value

    def forbidden(self, what: str, instead: str, node: syntax.Node | None = None) -> None:
        """Warn of what breaks a rule of the manual's, but can mean only one thing."""
        if (node := node or self.latest) and not node.span.source.is_ours:
            self.unit.session.warn(node.span, f"the CSL manual forbids {what}; {instead}")

    def at_comptime(self, node: syntax.Node, want: Type | None = None) -> Value:
        was, self.comptime = self.comptime, True
        try:
            return self.evaluate(node, want)
        finally:
            self.comptime = was

    def type_from(self, node: syntax.Node) -> Any:
        value = self.at_comptime(node)
        if value.type is not types.TYPE:
            raise self.error(node, f"expected a type, not a value of type {value.type}")
        return value.data

    def error(self, node: syntax.Node, cause: str | InputError) -> CslError:
        error = InputError(cause) if isinstance(cause, str) else cause
        return located(error, node.span, self.module.imports)

    def here(self, value: Value) -> Exit:
        return Exit(self.code and self.code.block, value)
