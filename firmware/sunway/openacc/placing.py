"""Decides which arrays a nest of loops has in the LDM, from the clauses and from their uses."""

import re
from collections.abc import Sequence

from waferlab.firmware.sunway.openacc import dependences, uses
from waferlab.firmware.sunway.openacc.captures import Capture, Passing
from waferlab.firmware.sunway.openacc.directives import DATA
from waferlab.firmware.sunway.openacc.loops import Loop
from waferlab.firmware.sunway.openacc.parts import Finder, Hints, Part, Unplaceable
from waferlab.firmware.sunway.openacc.polynomials import Polynomial
from waferlab.firmware.sunway.openacc.regions import Mention, Region, with_directive
from waferlab.firmware.sunway.openacc.routines import Routines, named_in_types
from waferlab.firmware.sunway.openacc.spans import Bounds, Spans
from waferlab.firmware.sunway.openacc.tree import Node, Variable
from waferlab.firmware.sunway.openacc.types import Kind
from waferlab.firmware.sunway.openacc.uses import Access, Mode


class Values:
    """The expressions in clauses. The MPE evaluates them, and passes them as arguments."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def add(self, role: str, text: str) -> str:
        """Returns C for the CPEs."""
        if re.fullmatch(r"0|[1-9]\d*", text):
            return text
        return "swacc_args->" + self._names.setdefault(text, f"swacc_{role}{len(self._names) + 1}")

    def used_in(self, code: str) -> dict[str, str]:
        used = _identifiers(code)
        return {name: text for text, name in self._names.items() if name in used}


class Placer:
    def __init__(self, region: Region, captures: list[Capture], routines: Routines) -> None:
        self.region, self.routines, self.values = region, routines, Values()
        self._wanted = region.mentioned(DATA)
        in_ldm = Passing.PRIVATE, Passing.FIRSTPRIVATE
        self._private = {each.variable for each in captures if each.passing in in_ldm}
        self._in_types = {variable for variable, _ in named_in_types(region.statement)}
        self._atomic = {
            each for node in with_directive(region.governed, "atomic") for each in _guarded(node)
        }
        # These may change where no assignment names them.
        self.unpredictable = routines.changed | {
            variable
            for variable, name in uses.names(region.statement)
            if variable.is_scalar and Mode.ESCAPE in uses.mode(name)
            if uses.may_change(variable, name)
        }

    def _shared_arrays(self, loops: Sequence[Loop]) -> dict[Variable, list[Access]]:
        """With structs. The loops' limits are read before any tile moves, so they do not count."""
        limits = [each for loop in loops for each in (loop.first, loop.limit)]
        return {
            variable: accesses
            for variable, found in uses.accesses(loops[0].node).items()
            if variable not in self._private
            if variable.is_scalar or not self.region.declares(variable)
            if (accesses := [each for each in found if not any(map(each.name.within, limits))])
        }

    def check_dependences(self, loops: Sequence[Loop], shared: int) -> None:
        spans = Spans(loops, self.unpredictable)
        for variable, accesses in self._shared_arrays(loops).items():
            if variable not in self._atomic and not spans.is_moving_pointer(variable):
                dependences.check(spans, loops[:shared], accesses)

    def is_plainly_parallel(self, loops: Sequence[Loop], which: int) -> bool:
        spans = Spans(loops, self.unpredictable)
        return all(
            not spans.is_moving_pointer(variable) and dependences.are_apart(spans, which, accesses)
            for variable, accesses in self._shared_arrays(loops).items()
            if uses.is_written(accesses)
        )

    def place(
        self, loops: Sequence[Loop], nest: str, elsewhere: set[Variable]
    ) -> tuple[list[Part], dict[Variable, str]]:
        """The parts, and why each other array stays in main memory."""
        finder, parts, direct = Finder(Spans(loops, self.unpredictable, nest)), [], {}
        for variable, accesses in self._shared_arrays(loops).items():
            is_inside = variable.declaration.within(loops[0].node)
            if is_inside or variable in elsewhere or variable.shape.kind is Kind.OTHER:
                continue
            try:
                self._check_movable(variable, accesses)
                parts.append(finder.part(variable, accesses, self._hints(variable)))
            except Unplaceable as reason:
                direct[variable] = str(reason)
        return parts, direct

    def _check_movable(self, variable: Variable, accesses: list[Access]) -> None:
        if variable not in self._wanted:
            raise Unplaceable("no data clause names it")
        if variable in self._atomic:
            raise Unplaceable("an atomic statement uses it")
        if variable in self._in_types:
            raise Unplaceable("a type depends on it")
        is_written = uses.is_written(accesses) or variable in self.routines.written
        if variable in self.routines.used and (is_written or variable in self.routines.changed):
            raise Unplaceable("a function that the loop calls uses it too")

    def _hints(self, variable: Variable) -> Hints:
        entire, readonly = (variable in self.region.mentioned({e}) for e in ("entire", "readonly"))
        return Hints(self._bounds(variable), entire, readonly)

    def _bounds(self, variable: Variable) -> Bounds | None:
        """Of the first subscript, from the array's type or else from a clause."""
        shape, name = variable.shape, variable.name
        mentions = (each for each in self.region.mentions if each.variable is variable)
        section = next(filter(None, map(self._section, mentions)), None)
        if shape.kind is Kind.ARRAY and (extent := shape.extents[0]):
            section = "0", extent if extent.isdigit() else f"sizeof {name} / sizeof {name}[0]"
        if not section:
            return None
        values = (self.values.add("bound", each) for each in section)
        first, length = (Polynomial.of(int(each) if each.isdigit() else each) for each in values)
        return first, first + length - 1

    def _section(self, mention: Mention) -> tuple[str, str] | None:
        """If it covers all that the region uses, and means at its start what it meant here."""
        section, statement = mention.item.section, self.region.statement
        is_around = statement.within(mention.statement) and mention.clause.name != "cache"
        if not section or not (is_around or mention.clause.name == "dimension"):
            return None
        if section[1] in ("0", "1"):  # as in present(a[0:1]), which stands for the whole array
            return None
        changed = uses.changed(mention.statement) | uses.changed(statement)
        names = _identifiers(" ".join((mention.item.name, *section)))
        return None if any(each.is_scalar and each.name in names for each in changed) else section


def _guarded(atomic: Node) -> list[Variable]:
    """The arrays that an atomic statement writes, or else those that it reads."""
    found = uses.accesses(atomic)
    return [each for each in found if uses.is_written(found[each])] or list(found)


def _identifiers(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", text))
