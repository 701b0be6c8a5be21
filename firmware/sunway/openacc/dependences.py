"""Finds the loops whose iterations are sure to depend on each other, and those sure not to."""

from collections.abc import Sequence
from itertools import product

from waferlab.firmware.sunway.openacc.loops import Loop
from waferlab.firmware.sunway.openacc.polynomials import Polynomial
from waferlab.firmware.sunway.openacc.spans import Spans
from waferlab.firmware.sunway.openacc.uses import Access, Mode

_DISTANCES = (1, -1, 2, -2, 3, -3, 4, -4)  # in iterations


def check(spans: Spans, loops: Sequence[Loop], accesses: list[Access]) -> None:
    """The loops are those that the CPEs share, and the accesses are all of one variable."""
    certain = [(each, index) for each in accesses if (index := _index(spans, each)) is not None]
    writes = [(each, index) for each, index in certain if Mode.WRITE in each.mode]
    is_read = any(Mode.READ in each.mode for each in accesses)
    for (write, written), (at, loop) in product(writes, enumerate(loops)):
        name, counter = write.variable.name, loop.variable.name
        factors = [spans.of(each).factors[at] for each in written]
        if is_read and not any(factors):
            raise write.name.error(
                f"every iteration over '{counter}' writes the same place in '{name}', so they "
                f"cannot run in parallel; add private({name}) if it is scratch space, or use a "
                "reduction or `#pragma acc atomic`"
            )
        for (other, index), shift in product(certain, _shifts(spans, loop)):
            moved = [each + factor * shift for each, factor in zip(written, factors, strict=True)]
            if any(factors) and moved == index and _members(other) == _members(write):
                raise other.name.error(
                    f"another iteration over '{counter}' writes this element of '{name}', so they "
                    "cannot run in parallel; write to a second array, or add `independent` if "
                    "any order will do"
                )


def are_apart(spans: Spans, loop: int, accesses: list[Access]) -> bool:
    """Whether all the accesses are to one element, which differs with that loop's variable."""
    indices = {tuple(spans.subscripts.of(each)) for each in accesses}
    if len(indices) > 1 or any(Mode.ESCAPE in each.mode for each in accesses):
        return False
    found = [spans.of(each) for each in indices.pop() if each is not None]
    return any(each.factors[loop] and each.inner == () for each in found)


def _index(spans: Spans, access: Access) -> list[Polynomial] | None:
    """Its subscripts, if they say all about its place and every iteration reaches it."""
    index = spans.subscripts.of(access)
    known = [each for each in index if each is not None]
    is_plain = not access.mode & (Mode.ESCAPE | Mode.MEASURE) and "" not in _members(access)
    if not is_plain or len(known) < len(index) or not access.name.within(spans.body):
        return None
    return None if spans.certainty(access.name) is None else known


def _members(access: Access) -> list[str]:
    """Their names. A subscript of a member has none."""
    path = access.name.ancestors(access.whole.parent) if access.whole is not access.name else ()
    return [
        each.name
        for each in path
        if each.kind == "MemberExpr"
        or (each.kind in ("ArraySubscriptExpr", "UnaryOperator") and each not in access.steps)
    ]


def _shifts(spans: Spans, loop: Loop) -> list[Polynomial]:
    """What the loop's variable differs by between nearby iterations."""
    fixed = spans.subscripts.fixed
    step = fixed(loop.step) if loop.step else Polynomial.of(1)
    first, limit = fixed(loop.first), fixed(loop.limit)
    if step is None:
        return []
    length = None if first is None or limit is None else (limit - first).constant
    shifts = [step * distance for distance in _DISTANCES]
    return [each for each in shifts if length is None or abs(each.constant or 0) < abs(length)]
