"""Chooses the nests of loops that run tile by tile, and the arrays that each has in the LDM."""

import re
from dataclasses import dataclass, field

from waferlab.firmware.sunway.openacc import dependences, types, uses
from waferlab.firmware.sunway.openacc.captures import Capture, Passing
from waferlab.firmware.sunway.openacc.directives import DATA, split
from waferlab.firmware.sunway.openacc.loops import Loop, Uncounted, counted, exit_from, only_child
from waferlab.firmware.sunway.openacc.parts import Bounds, Finder, Hints, Part, Unplaceable
from waferlab.firmware.sunway.openacc.polynomials import Polynomial
from waferlab.firmware.sunway.openacc.regions import Region, identifiers, with_directive
from waferlab.firmware.sunway.openacc.routines import Routines, named_in_types
from waferlab.firmware.sunway.openacc.subscripts import Evaluator, Subscripts
from waferlab.firmware.sunway.openacc.tree import Node, Variable
from waferlab.firmware.sunway.openacc.uses import Mode

_SHORT_LOOP = 16  # iterations. Such an inner loop is left whole, for the compiler to unroll
_MAX_LOOPS = 4  # in a nest, unless the directives ask for more


@dataclass
class Nest:
    """The CPEs share out the tiles of the first `shared` loops. One CPE takes the rest in order."""

    name: str
    offset: int  # of its directive
    loops: list[Loop]
    shared: int
    tiles: dict[Node, str]  # C for the size that a clause gives a loop
    parts: list[Part] = field(default_factory=list)
    direct: dict[Variable, str] = field(default_factory=dict)  # what stays in main memory, and why
    macros: set[Variable] = field(default_factory=set)  # whose names are macros outside it
    inner: list["Nest"] = field(default_factory=list)

    @property
    def statement(self) -> Node:
        return self.loops[0].node


class Planner:
    def __init__(self, region: Region, captures: list[Capture], routines: Routines) -> None:
        self.region, self.routines = region, routines
        self.source = region.statement.unit.source
        self.values: dict[str, str] = {}  # C that the MPE evaluates, by the name of its argument
        self.wanted = region.mentioned(DATA)
        self.scratch = {
            each.variable
            for each in captures
            if each.passing in (Passing.PRIVATE, Passing.FIRSTPRIVATE)
        }
        self.indirect = {each.variable for each in captures if each.is_indirect}
        self.unpredictable = {
            variable
            for variable, name in uses.names(region.statement)
            if variable.is_scalar
            and Mode.ESCAPE in uses.mode(name)
            and uses.may_change(variable, name)
        } | routines.changed
        atomics = with_directive(region.governed, "atomic")
        self.atomic = {
            each for node in atomics for each in uses.accesses(node) if _guards(node, each)
        }
        self._count = 0

    def distribute(self, node: Node) -> Nest:
        loop = counted(node)
        if isinstance(loop, Uncounted):
            raise loop.node.error(f"swacc cannot count this loop's iterations: {loop.reason}")
        if jump := exit_from(node):
            raise jump.error("this leaves a parallel loop early; use a flag or a reduction")
        changed = uses.changed(node)
        for variable, name in (each for bound in loop.bounds[1:] for each in uses.names(bound)):
            if variable in changed and variable.is_scalar:
                cause = f"the loop changes '{variable.name}', so its iterations cannot be counted"
                raise name.error(cause)
        nest = self._nest(loop, is_shared=True)
        self._find_inner(nest, nest.loops[-1].body)
        self._place(nest, {part.variable for each in nest.inner for part in each.parts})
        if not nest.parts:
            del nest.loops[nest.shared :]
        return nest

    def _nest(self, loop: Loop, *, is_shared: bool) -> Nest:
        self._count += 1
        offset = self.region.governed[loop.node][-1].begin
        asked = self._depth(loop.node)
        nest = Nest(f"swacc_nest{self._count}", offset, [loop], 0, self._tiles(loop.node))
        while child := self._joinable(nest):
            is_asked = len(nest.loops) < asked or child.node in nest.tiles
            is_asked |= bool(tiles := self._tiles(child.node))
            if not is_asked and (len(nest.loops) >= _MAX_LOOPS or _is_short(child)):
                break
            nest.loops.append(child)
            nest.tiles |= tiles
        nest.shared = min(asked, len(nest.loops)) if is_shared else 0
        return nest

    def _perfect(self, node: Node) -> list[Node]:
        return [node, *self._perfect(child)] if (child := only_child(node)) else [node]

    def _depth(self, node: Node) -> int:
        """How many loops the directive on that one takes in."""
        depth, collapse = 1, self.region.clause(node, "collapse")
        if collapse and (depth := int(collapse.argument)) > len(self._perfect(node)):
            cause = f"collapse({depth}) needs {depth} loops, each the whole body of the one before"
            raise self.source.error(collapse.offset, cause)
        tile = self.region.clause(node, "tile")
        return max(depth, len(split(tile.argument)) if tile and ":" not in tile.argument else 1)

    def _tiles(self, node: Node) -> dict[Node, str]:
        """The first size is the innermost loop's, unless each has the form `i:8`."""
        if not (clause := self.region.clause(node, "tile")):
            return {}
        sizes, loops = split(clause.argument), self._perfect(node)
        by_name = {
            loop.variable.name: each
            for each in node
            if each.kind == "ForStmt" and isinstance(loop := counted(each), Loop)
        }
        tiles = {}
        for at, size in enumerate(reversed(sizes)):
            named = re.fullmatch(r"(\w+)\s*:(.*)", size)
            target = by_name.get(named[1]) if named else loops[at] if at < len(loops) else None
            if not target or not size:
                cause = "tile needs a loop for each size, each the whole body of the one before"
                raise self.source.error(clause.offset, cause)
            if size != "*":
                tiles[target] = self.value("tile", named[2].strip() if named else size)
        return tiles

    def value(self, role: str, text: str) -> str:
        """C for the CPEs, of an expression in a clause."""
        if re.fullmatch(r"0|[1-9]\d*", text):
            return text
        known = {value: name for name, value in self.values.items()}
        name = known.get(text, f"swacc_{role}{len(self.values) + 1}")
        self.values[name] = text
        return f"swacc_args->{name}"

    def values_for(self, nests: list[Nest]) -> dict[str, str]:
        """Those of `values` that the nests have come to need."""
        every = [each for nest in nests for each in (nest, *nest.inner)]
        texts = [each.tiles.get(loop.node, "") for each in every for loop in each.loops]
        spans = (span for each in every for part in each.parts for span in part.spans)
        used = identifiers(" ".join([*texts, *(f"{span.low} {span.high}" for span in spans)]))
        return {name: text for name, text in self.values.items() if name in used}

    def _joinable(self, nest: Nest) -> Loop | None:
        """The loop that is the body of the nest, if it runs the same way in each iteration."""
        parent = nest.loops[-1]
        if not (node := only_child(parent.node)) or isinstance(loop := counted(node), Uncounted):
            return None
        between = [
            each.variable
            for each in parent.body
            if each.kind == "VarDecl" and not each.within(node)
        ]
        if exit_from(node) or not all(each and uses.is_set_first(each, node) for each in between):
            return None
        return loop if self._are_steady(loop.bounds, nest.statement) else None

    def _are_steady(self, bounds: list[Node], statement: Node) -> bool:
        found = uses.accesses(statement).items()
        varying = {variable for variable, accesses in found if uses.is_written(accesses)}
        varying |= uses.changed(statement) | self.unpredictable
        return not any(
            (node.variable in varying and uses.mode(node) is not Mode.MEASURE)
            or node.is_assignment
            or node.kind == "CallExpr"
            for bound in bounds
            for node in bound
        )

    def _find_inner(self, outer: Nest, node: Node) -> None:
        """A `tile` or a data clause on a deeper loop moves arrays piece by piece within a tile."""
        clauses = {
            each.name for found in self.region.governed.get(node, ()) for each in found.clauses
        }
        loop = counted(node) if node.kind == "ForStmt" and clauses & {"tile", *DATA} else None
        if (
            isinstance(loop, Loop)
            and not exit_from(node)
            and self._are_steady(loop.bounds[1:], node)
        ):
            nest = self._nest(loop, is_shared=False)
            self._place(nest, set())
            nest.parts = [part for part in nest.parts if part.moves]
            if nest.parts:
                outer.inner.append(nest)
                return
        for child in node.children:
            self._find_inner(outer, child)

    def _place(self, nest: Nest, elsewhere: set[Variable]) -> None:
        statement = nest.statement
        finder = Finder(nest.loops, Subscripts(nest.loops, self.unpredictable), nest.name)
        in_types = {variable for variable, _ in named_in_types(statement)}
        is_checked = nest.shared and not self.region.clause(statement, "independent")
        limits = [each for loop in nest.loops for each in (loop.first, loop.limit)]  # read first
        for variable, found in uses.accesses(statement).items():
            accesses = [each for each in found if not any(map(each.name.within, limits))]
            is_own = variable.declaration.within(statement) or variable in self.scratch
            if (
                is_own
                or not accesses
                or (self.region.declares(variable) and not variable.is_scalar)
            ):
                continue
            is_fixed = not variable.is_scalar or variable not in finder.subscripts.varying
            if is_checked and is_fixed and variable not in self.atomic:
                dependences.check(finder, nest.loops[: nest.shared], accesses)
            if variable in elsewhere or variable.shape.kind is types.Kind.OTHER:
                continue
            try:
                self._check_movable(variable, accesses, in_types)
                nest.parts.append(finder.part(variable, accesses, self._hints(variable)))
            except Unplaceable as reason:
                nest.direct[variable] = str(reason)
        nest.macros = self.indirect

    def _check_movable(
        self, variable: Variable, accesses: list[uses.Access], in_types: set[Variable]
    ) -> None:
        if variable not in self.wanted:
            raise Unplaceable("no data clause names it")
        if variable in self.atomic:
            raise Unplaceable("an atomic statement uses it")
        if variable in in_types:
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
        section = None
        for each in self.region.mentions:
            if each.variable is variable and each.item.section:
                names = identifiers(" ".join((name, *each.item.section)))
                is_current = not names & {
                    e.name for e in uses.changed(each.statement) if e.is_scalar
                }
                if is_current and self.region.statement.within(each.statement):
                    section = each.item.section
        if shape.kind is types.Kind.ARRAY and (extent := shape.extents[0]):
            section = "0", extent if extent.isdigit() else f"sizeof {name} / sizeof {name}[0]"
        if not section:
            return None
        values = (self.value("bound", each) for each in section)
        first, length = (Polynomial.of(int(each) if each.isdigit() else each) for each in values)
        return first, first + length - 1


def _guards(atomic: Node, variable: Variable) -> bool:
    """Whether that statement may be what guards the variable's elements."""
    found = uses.accesses(atomic)
    is_read_only = not any(map(uses.is_written, found.values()))
    return is_read_only or uses.is_written(found[variable])


def _is_short(loop: Loop) -> bool:
    first, limit = (Evaluator(set()).value(each) for each in (loop.first, loop.limit))
    length = None if first is None or limit is None else (limit - first).constant
    return length is not None and abs(length) <= _SHORT_LOOP
