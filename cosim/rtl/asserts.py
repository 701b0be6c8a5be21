"""The `Assert`s of a design: taking them out for synthesis, and reporting them in a simulator.

Verilog-2005 has no `assert`. So a design that is exported for a simulator prints a line and ends
the simulation, and `failed_asserts` turns that line of the log into a message.
"""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from amaranth import Const, Elaboratable, Mux, ResetSignal, Signal
from amaranth.hdl import Fragment

from waferlab.hdl.lib.checker import Checker

# Amaranth has no public way to rewrite the statements of an elaborated design.
_ast: Any = import_module("amaranth.hdl._ast")

_MARK = "Failed Assert at "
_PRINT = re.compile(rf'\$write\("{_MARK}(.*)\);$', re.MULTILINE)
_REPORT = re.compile(
    rf"{_MARK}(?P<time>\d+) ns in (?P<scope>\S+)(?P<library> as a library)?, "
    r"number (?P<number>\d+) of (?P<module>\S+), cycle (?P<cycle>\d*): (?P<message>.*)"
)
_INVENTED = re.compile(r"^TOP\.|\$\d+|\\")  # what the tools add to an instance's path
_MOST_SHOWN = 5


class Check(NamedTuple):
    """An `Assert`, apart from the `If`s that it stood in."""

    path: tuple[str, ...]  # of its submodule
    fragment: Any
    domain: str
    fails: Any  # a bit
    message: Any  # a Format
    source: str  # such as buffers.py:12


def take_asserts(fragment: Any, path: tuple[str, ...] = ()) -> list[Check]:
    """Remove them from an elaborated design, and return them.

    An `Assume` counts as an `Assert`, as in Amaranth's simulator, and a `Cover` is dropped.
    """
    checks = []
    for domain, statements in list(fragment.statements.items()):
        for each, reached in _properties(statements, Const(1)):
            if each.kind.value != "cover":
                file, line = each.src_loc
                fails, source = reached & ~each.test.bool(), f"{Path(file).name}:{line}"
                message = each.message or _ast.Format("it has no message")
                checks.append(Check(path, fragment, domain, fails, message, source))
        fragment.statements[domain] = _ast.Statement.cast(list(_logic(statements)))
        if not fragment.statements[domain]:
            del fragment.statements[domain]
    for number, (part, name, _) in enumerate(fragment.subfragments):
        checks += take_asserts(part, (*path, name or f"U{number}"))
    return checks


def _properties(statements: Any, reached: Any) -> Iterator[tuple[Any, Any]]:
    for each in statements:
        if isinstance(each, _ast.Property):
            yield each, reached
        elif isinstance(each, _ast.Switch):
            unmatched = reached
            for patterns, body, _ in each.cases:
                matches = Const(1) if patterns is None else each.test.matches(*patterns)
                yield from _properties(body, unmatched & matches)
                unmatched &= ~matches


def _logic(statements: Any) -> Iterator[Any]:
    for each in statements:
        if isinstance(each, _ast.Switch):
            cases = [(patterns, list(_logic(body)), at) for patterns, body, at in each.cases]
            if any(body for _, body, _ in cases):
                yield _ast.Switch(each.test, cases, src_loc=each.src_loc)
        elif not isinstance(each, _ast.Property):
            yield each


def drop_checkers(fragment: Any) -> None:
    """After this and `take_asserts`, a design is as if no Assert had ever been written."""
    fragment.subfragments = [
        entry
        for entry in fragment.subfragments
        if not any(isinstance(origin, Checker) for origin in entry[0].origins or ())
    ]
    for part, *_ in fragment.subfragments:
        drop_checkers(part)


class WithoutAsserts(Elaboratable):
    """A design as synthesis and the tiled engine take it."""

    def __init__(self, design: Any) -> None:
        self._design = design

    def elaborate(self, platform: Any) -> Any:
        fragment = Fragment.get(self._design, platform)  # type: ignore[no-untyped-call]
        take_asserts(fragment)
        drop_checkers(fragment)
        return fragment


def add_reports(checks: list[Check], module: str) -> None:
    """Have the design print each check that fails, unless it is in reset.

    A check is known by its number, so that the Verilog stays the same when source lines move.
    """
    cycles: dict[tuple[Any, str], Signal] = {}
    for number, check in enumerate(checks):
        fails, cycle = check.fails, _ast.Format("")
        if check.domain != "comb":
            if (key := (check.fragment, check.domain)) not in cycles:
                cycles[key] = count = Signal(48, name="")  # with no name, it stays out of waves
                check.fragment.add_statements(check.domain, count.eq(count + 1))
            fails = Mux(ResetSignal(check.domain, allow_reset_less=True), 0, fails)
            cycle = _ast.Format("{}", cycles[key])
        line = _ast.Format(
            "{}number {} of {}, cycle {}: {}", _MARK, number, module, cycle, check.message
        )
        (report := _ast.Print(line))._MustUse__used = True
        check.fragment.add_statements(check.domain, _ast.Switch(fails, [(1, report, None)]))


def complete_reports(verilog: str) -> str:
    """Add what Amaranth cannot spell: the time, the instance, and the end of the simulation."""
    place = f'$write("{_MARK}%0d ns in %m, ", $time);'
    return _PRINT.sub(rf'begin {place} $write("\1); $fflush; $finish; end', verilog)


def as_library(verilog: str) -> str:
    """For a module that Verilator compiles alone, whose name it then puts into each path."""
    return verilog.replace(" ns in %m, ", " ns in %m as a library, ")


class Failure(NamedTuple):
    message: str
    instance: str
    source: str
    cycle: int | None  # since reset; a combinational Assert has none
    time_ns: int

    def __str__(self) -> str:
        when = f"at {self.time_ns:,} ns"
        when = when if self.cycle is None else f"in cycle {self.cycle:,}, {when}"
        return f"an Assert failed {when}, in {self.instance} ({self.source}): {self.message}"


def failed_asserts(log: str, sources: dict[str, tuple[str, ...]]) -> str:
    """What a simulator's log says of them, if anything. `sources` is each module's `asserts`."""
    failures = [
        Failure(
            found["message"],
            _instance(found),
            sources[found["module"]][int(found["number"])],
            int(found["cycle"]) if found["cycle"] else None,
            int(found["time"]),
        )
        for found in _REPORT.finditer(log)
    ]
    lines = [str(failure) for failure in failures[:_MOST_SHOWN]]
    if len(failures) > _MOST_SHOWN:
        lines.append(f"and {len(failures) - _MOST_SHOWN} more")
    return "\n".join(lines)


def _instance(report: re.Match[str]) -> str:
    scopes = _INVENTED.sub("", report["scope"]).split(".")[::-1]
    if report["library"] and report["module"] in scopes:
        scopes.remove(report["module"])
    return ".".join(scopes[::-1])
