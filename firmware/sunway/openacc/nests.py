"""Chooses the nests of loops that run tile by tile."""

import re
from dataclasses import dataclass, field

from waferlab.firmware.sunway.openacc import uses
from waferlab.firmware.sunway.openacc.directives import DATA, split
from waferlab.firmware.sunway.openacc.loops import Loop, Uncounted, counted, exit_from, only_child
from waferlab.firmware.sunway.openacc.parts import Part
from waferlab.firmware.sunway.openacc.placing import Placer
from waferlab.firmware.sunway.openacc.subscripts import Evaluator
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
    tiles: dict[Node, str]  # C for the size that a clause gives a loop
    shared: int = 0
    parts: list[Part] = field(default_factory=list)
    direct: dict[Variable, str] = field(default_factory=dict)  # what stays in main memory, and why
    inner: list["Nest"] = field(default_factory=list)

    @property
    def statement(self) -> Node:
        return self.loops[0].node


class Nester:
    def __init__(self, placer: Placer) -> None:
        self.placer, self.region = placer, placer.region
        self.source = self.region.statement.unit.source
        self._count = 0

    def distribute(self, node: Node) -> Nest:
        nest = self._nest(_parallel(node))
        # Only `collapse` promises that an inner loop is parallel. With `tile`, it must be plain.
        nest.shared = min(self._collapsed(node), len(nest.loops))
        while nest.shared < min(
            self._depth(node), len(nest.loops)
        ) and self.placer.is_plainly_parallel(nest.loops, nest.shared):
            nest.shared += 1
        if not self.region.clause(node, "independent"):
            self.placer.check_dependences(nest.loops, nest.shared)
        self._find_inner(nest, nest.loops[-1].body)
        elsewhere = {part.variable for each in nest.inner for part in each.parts}
        nest.parts, nest.direct = self.placer.place(nest.loops, nest.name, elsewhere)
        if not nest.parts:
            del nest.loops[nest.shared :]
        return nest

    def _nest(self, loop: Loop) -> Nest:
        """That loop, and as many of those directly inside it as can be cut into tiles."""
        self._count += 1
        offset = self.region.governed[loop.node][-1].begin
        nest = Nest(f"swacc_nest{self._count}", offset, [loop], self._tiles(loop.node))
        while child := self._joinable(nest):
            nest.tiles |= self._tiles(child.node)
            is_asked = len(nest.loops) < self._depth(loop.node) or child.node in nest.tiles
            if not is_asked and (len(nest.loops) >= _MAX_LOOPS or _is_short(child)):
                break
            nest.loops.append(child)
        return nest

    def _collapsed(self, node: Node) -> int:
        if not (clause := self.region.clause(node, "collapse")):
            return 1
        if (depth := int(clause.argument)) > len(_perfect(node)):
            cause = f"collapse({depth}) needs {depth} loops, each the whole body of the one before"
            raise self.source.error(clause.offset, cause)
        return depth

    def _depth(self, node: Node) -> int:
        """How many loops the directive on that one takes in."""
        tile = self.region.clause(node, "tile")
        tiled = len(split(tile.argument)) if tile and ":" not in tile.argument else 1
        return max(self._collapsed(node), tiled)

    def _tiles(self, node: Node) -> dict[Node, str]:
        """The first size is the innermost loop's, unless each has the form `i:8`."""
        if not (clause := self.region.clause(node, "tile")):
            return {}
        loops = (counted(each) for each in node if each.kind == "ForStmt")
        by_name = {each.variable.name: each.node for each in loops if isinstance(each, Loop)}
        by_depth, tiles = dict(enumerate(_perfect(node))), {}
        for depth, size in enumerate(reversed(split(clause.argument))):
            named = re.fullmatch(r"(\w+)\s*:(.+)", size)
            if not (target := by_name.get(named[1]) if named else by_depth.get(depth)) or not size:
                cause = "tile needs a loop for each size, each the whole body of the one before"
                raise self.source.error(clause.offset, cause)
            if size != "*":
                tiles[target] = self.placer.values.add("tile", named[2].strip() if named else size)
        return tiles

    def _joinable(self, nest: Nest) -> Loop | None:
        """The loop that is the body of the nest, if it runs the same way in each iteration."""
        parent = nest.loops[-1]
        if not (node := only_child(parent.node)) or isinstance(loop := counted(node), Uncounted):
            return None
        # A variable that is declared between the two starts afresh in each tile.
        between = (each for each in parent.body if each.kind == "VarDecl" and not each.within(node))
        if not all(each.variable and uses.is_set_first(each.variable, node) for each in between):
            return None
        return (
            loop if not exit_from(node) and self._are_steady(loop.bounds, nest.statement) else None
        )

    def _are_steady(self, bounds: list[Node], statement: Node) -> bool:
        found = uses.accesses(statement).items()
        varying = {variable for variable, accesses in found if uses.is_written(accesses)}
        varying |= uses.changed(statement) | self.placer.unpredictable
        return not any(
            (node.variable in varying and uses.mode(node) is not Mode.MEASURE)
            or node.is_assignment
            or node.kind == "CallExpr"
            for bound in bounds
            for node in bound
        )

    def _find_inner(self, outer: Nest, node: Node) -> None:
        """A `tile` or a data clause on a deeper loop moves arrays piece by piece within a tile."""
        directives = self.region.governed.get(node, ())
        clauses = {clause.name for each in directives for clause in each.clauses}
        loop = counted(node) if node.kind == "ForStmt" and clauses & {"tile", *DATA} else None
        if (
            isinstance(loop, Loop)
            and not exit_from(node)
            and self._are_steady(loop.bounds[1:], node)
        ):
            nest = self._nest(loop)
            parts, _ = self.placer.place(nest.loops, nest.name, set())
            nest.parts = [part for part in parts if part.moves]
            if nest.parts:
                outer.inner.append(nest)
                return
        for child in node.children:
            self._find_inner(outer, child)


def _parallel(node: Node) -> Loop:
    loop = counted(node)
    if isinstance(loop, Uncounted):
        raise loop.node.error(f"swacc cannot count this loop's iterations: {loop.reason}")
    if jump := exit_from(node):
        raise jump.error("this leaves a parallel loop early; use a flag or a reduction")
    changed = uses.changed(node)
    for variable, name in (each for bound in loop.bounds[1:] for each in uses.names(bound)):
        if variable in changed and variable.is_scalar:
            cause = f"the loop changes '{variable.name}', so its iterations cannot be counted"
            raise name.error(f"{cause}; copy the limit to another variable first")
    return loop


def _perfect(node: Node) -> list[Node]:
    """That loop, the one that is its whole body, and so on."""
    return [node, *_perfect(child)] if (child := only_child(node)) else [node]


def _is_short(loop: Loop) -> bool:
    first, limit = (Evaluator(set()).value(each) for each in (loop.first, loop.limit))
    length = None if first is None or limit is None else (limit - first).constant
    return length is not None and abs(length) <= _SHORT_LOOP
