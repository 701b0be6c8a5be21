"""Finds the part of an array that one tile of a nest of loops uses."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from waferlab.firmware.sunway.openacc import types
from waferlab.firmware.sunway.openacc.polynomials import TAG, ZERO, Polynomial
from waferlab.firmware.sunway.openacc.source import closing
from waferlab.firmware.sunway.openacc.spans import Bounds, Span, Spans
from waferlab.firmware.sunway.openacc.tree import Variable
from waferlab.firmware.sunway.openacc.uses import Access, Mode, is_conditional, names, outer

Index = Sequence[Polynomial | None]
_SHORTEST_ROW = 16  # elements. With a smaller stride, the gaps are moved too


@dataclass
class Part:
    variable: Variable
    element: str
    mode: Mode
    spans: list[Span]
    extents: list[str]  # in main memory, of each dimension but the first
    through_rows: bool = False
    rewritten: dict[tuple[int, int], list[Polynomial]] = field(default_factory=dict)
    written: list[Span] | None = None  # if a tile writes all of these elements and no others...
    provided: list[Polynomial] = field(default_factory=list)  # ...as long as none is negative
    members: set[str] = field(default_factory=set)  # the types of those that are written alone

    @property
    def moves(self) -> bool:
        return any(any(span.factors) for span in self.spans)


class Unplaceable(Exception):
    """The array stays in main memory. The argument says why."""


@dataclass(frozen=True)
class Hints:
    """What the clauses say of an array."""

    bounds: Bounds | None  # of its first subscript
    entire: bool
    readonly: bool


class Finder:
    def __init__(self, spans: Spans) -> None:
        self.spans, self.subscripts = spans, spans.subscripts
        self.body, self.jumps = spans.body, spans.jumps

    def part(self, variable: Variable, accesses: list[Access], hints: Hints) -> Part:
        if self.spans.is_moving_pointer(variable):
            raise Unplaceable("the loop changes the pointer")
        if not all(each.name.within(self.body) for each in accesses):
            raise Unplaceable("a loop's step uses it")
        if any(
            each.mode & (Mode.ESCAPE | Mode.MEASURE) and not _is_size(each) for each in accesses
        ):
            return self._entire(variable, accesses, hints)
        accesses = [each for each in accesses if not _is_size(each)]
        if not accesses:
            raise Unplaceable("the loop uses none of its elements")
        if len({(len(each.steps), each.through_rows) for each in accesses}) != 1:
            raise Unplaceable("it is used with different numbers of subscripts")
        some = accesses[0]
        is_declared = len(some.steps) == 1 + len(variable.shape.row)  # with no rows in typedefs
        element = variable.shape.element if is_declared else some.element.written_type
        if "volatile" in element:
            raise Unplaceable("it is volatile")
        part = Part(variable, element, Mode.NONE, [], _extents(some), some.through_rows)
        if len(some.steps) > 1 and any(each.element.kind == "MemberExpr" for each in accesses):
            raise Unplaceable("one of its rows is used as a pointer")
        indices: list[Index] = [self.subscripts.of(each) for each in accesses]
        if part.through_rows:
            self._check_rows(accesses, indices)
        limits = [hints.bounds, *(_whole(extent) for extent in part.extents)]
        if len(some.steps) == 1:
            indices = self._unflatten(part, accesses, indices)
            limits += [None] * len(part.extents)
        for subscripts, bounds in zip(zip(*indices, strict=True), limits, strict=True):
            part.spans.append(self._cover(subscripts, bounds))
        for each in accesses:
            part.mode |= each.mode
        self._find_written(part, accesses, indices)
        return part

    def _entire(self, variable: Variable, accesses: list[Access], hints: Hints) -> Part:
        """An array that is passed to functions can be in the LDM only as a whole."""
        escapes = [each for each in accesses if each.mode & (Mode.ESCAPE | Mode.MEASURE)]
        shape = variable.shape
        if any(each.through_rows for each in accesses) or not all(map(_is_argument, escapes)):
            raise Unplaceable("the loop takes its address or its size")
        if not hints.entire or not hints.bounds or not all(map(str.isdigit, shape.row)):
            raise Unplaceable(
                "a function gets its address; annotate(entire(...)) would move it all"
            )
        still = (ZERO,) * len(self.subscripts.tiled)
        spans = [Span(still, *hints.bounds)]
        spans += [Span(still, ZERO, Polynomial.of(int(each) - 1)) for each in shape.row]
        part = Part(variable, shape.element, Mode.READ, spans, list(shape.row))
        is_safe = hints.readonly or types.is_constant(shape.element)
        if not is_safe or any(Mode.WRITE in each.mode for each in accesses):
            part.mode |= Mode.WRITE
            part.members = (
                {"char"} if types.shape(shape.element).kind is types.Kind.OTHER else set()
            )
        return part

    def _check_rows(self, accesses: list[Access], indices: list[Index]) -> None:
        """Only the pointers to rows that the loop itself follows are sure to be valid."""
        rows = [index[0] for index in indices]
        spans = [self.spans.of(row) for row in rows if row is not None]
        offsets = {(span.low - spans[0].low).constant for span in spans}
        numbers = sorted(each for each in offsets if each is not None)
        if (
            len(spans) < len(rows)
            or len(indices[0]) != 2
            or self.jumps
            or any(is_conditional(each.name, self.body) for each in accesses)
            or any(span.inner is None or span.factors != spans[0].factors for span in spans)
            or any(each.constant not in (-1, 0, 1) for each in spans[0].factors)
            or len(offsets) != numbers[-1] - numbers[0] + 1
        ):
            raise Unplaceable("it is not certain which of its rows exist")

    def _unflatten(self, part: Part, accesses: list[Access], indices: list[Index]) -> list[Index]:
        """Read `a[i * n + j]` as `a[i][j]`, so that its part can be a block of the rows."""
        flat = [index[0] for index in indices if index[0] is not None]
        places = [place for each in accesses if (place := _subscript_text(each))]
        if len(flat) < len(indices) or len(places) < len(indices) or not self._can_print(flat):
            return indices
        split, extents = [[each] for each in flat], list[str]()
        while pitch := self._pitch([index[0] for index in split]):
            split = [[*index[0].split(pitch), *index[1:]] for index in split]
            extents.insert(0, str(pitch))
        rewritten = dict(zip(places, split, strict=True))
        if not extents or [rewritten[place] for place in places] != split:
            return indices
        part.extents, part.rewritten = extents, rewritten
        return list(split)

    def _can_print(self, indices: list[Polynomial]) -> bool:
        """Whether C for those means the same everywhere in the body."""
        if any(atom.startswith(TAG) for index in indices for atom in index.atoms):
            return False
        used = {variable for variable, _ in names(self.spans.root)}
        declarations = (node for node in self.spans.root if node.kind == "VarDecl")
        return not any(
            each.unit.visible(each.parent).get(each.name) in used for each in declarations
        )

    def _pitch(self, indices: list[Polynomial]) -> Polynomial | None:
        """The length of the shortest rows that a loop strides over."""
        moving = self.subscripts.moving
        factors = {index.factor(atom) for index in indices for atom in index.atoms & moving}
        pitches = [each * -1 if each.terms[0][1] < 0 else each for each in factors]
        return min(
            (each for each in pitches if each.constant is None or each.constant >= _SHORTEST_ROW),
            key=lambda each: (len(each.terms[0][0]), each.terms[0][1], str(each)),
            default=None,
        )

    def _cover(self, subscripts: Index, bounds: Bounds | None) -> Span:
        affine = [each for each in subscripts if each is not None]
        if len(affine) == len(subscripts):
            return self.spans.cover(affine)
        if not bounds:
            raise Unplaceable(
                "a subscript is not affine and its size is unknown; give it a section or "
                "annotate(dimension(...))"
            )
        return Span((ZERO,) * len(self.subscripts.tiled), *bounds)

    def _find_written(self, part: Part, accesses: list[Access], indices: list[Index]) -> None:
        pairs = zip(accesses, indices, strict=True)
        writes = [(each, tuple(index)) for each, index in pairs if Mode.WRITE in each.mode]
        part.members = {each.whole.written_type for each, _ in writes if _is_member(each)}
        if len({index for _, index in writes}) != 1 or self.jumps or part.members:
            return
        spans = [self.spans.of(each) for each in writes[0][1] if each is not None]
        if [span.factors for span in spans] != [span.factors for span in part.spans]:
            return
        tiled = [[at for at, factor in enumerate(span.factors) if factor] for span in spans]
        loops: list[int | str] = [at for each in tiled for at in each]
        loops += [atom for span in spans for atom in span.inner or ()]
        if any(span.inner is None for span in spans) or any(len(each) > 1 for each in tiled):
            return
        if len(set(loops)) < len(loops):
            return
        for access, _ in writes:
            if (widths := self.spans.certainty(access.name)) is not None:
                part.written = spans
                is_set_first = access is accesses[0] and access.mode is Mode.WRITE
                if is_set_first and len({tuple(index) for index in indices}) == 1:
                    part.mode = Mode.WRITE  # it reads only what it has just written
                part.provided = [
                    each for each in widths if each.constant is None or each.constant < 0
                ]
                return


def _is_size(access: Access) -> bool:
    """Such as `sizeof a[0]`, which is the same in the LDM."""
    return access.mode is Mode.MEASURE and bool(access.steps) and "[" not in access.whole.type


def _is_member(access: Access) -> bool:
    return access.whole is not access.element or access.element.kind == "MemberExpr"


def _is_argument(access: Access) -> bool:
    if Mode.ESCAPE not in access.mode or (Mode.MEASURE in access.mode and not access.steps):
        return False
    user = outer(access.whole)
    while user.kind in ("ImplicitCastExpr", "ParenExpr") or user.operator in ("&", "+"):
        user = user.parent
    return user.kind == "CallExpr"


def _extents(access: Access) -> list[str]:
    extents = []
    for depth, step in enumerate(access.steps[:-1], 1):
        row = access.variable.name + "[0]" * depth
        known = types.shape(step.type).extents[:1]
        if depth == 1 and access.through_rows:
            extents.append("0")
        else:
            is_number = known and known[0].isdigit()
            extents.append(known[0] if is_number else f"(long)(sizeof {row} / sizeof {row}[0])")
    return extents


def _whole(extent: str) -> Bounds | None:
    size = Polynomial.of(int(extent) if extent.isdigit() else extent)
    return (ZERO, size - 1) if size else None


def _subscript_text(access: Access) -> tuple[int, int] | None:
    """Where what is between the brackets is written, unless that is in a macro's body."""
    source, place = access.name.unit.source, access.element.spelling
    if access.element.kind != "ArraySubscriptExpr" or not place:
        return None
    opening = source.next_token(place[0] + len(access.variable.name))
    if source.code[opening] != "[" or closing(source.code, opening) != place[1]:
        return None
    return opening + 1, place[1] - 1
