"""Tells the user what became of a region."""

from collections.abc import Iterator

from waferlab.firmware.sunway.openacc.captures import Passing
from waferlab.firmware.sunway.openacc.directives import DATA
from waferlab.firmware.sunway.openacc.kernels import Kernel
from waferlab.firmware.sunway.openacc.nests import Nest
from waferlab.firmware.sunway.openacc.parts import Part
from waferlab.firmware.sunway.openacc.source import readable
from waferlab.firmware.sunway.openacc.tiling import outline
from waferlab.firmware.sunway.openacc.types import Kind
from waferlab.firmware.sunway.openacc.uses import Mode


def warnings(kernel: Kernel) -> Iterator[str]:
    region = kernel.region
    source, wanted = region.statement.unit.source, region.mentioned(DATA)
    if not kernel.nests:
        cause = "this region has no parallel loop, so one CPE runs it; mark a loop with `loop`"
        yield source.report(region.directive.begin, f"warning: {cause}")
    for each in region.mentions:
        if each.item.is_member and each.clause.name in DATA and kernel.nests:
            cause = f"an array in '{each.item.name}' stays in main memory, which is slow: point "
            cause += "a variable at it, and name that"
            yield source.report(each.item.offset, f"warning: {cause}")
    for nest in kernel.nests:
        for variable, reason in nest.direct.items():
            if variable in wanted:
                cause = f"'{variable.name}' stays in main memory, which is slow: {reason}"
                yield source.report(wanted[variable].item.offset, f"warning: {cause}")


def information(kernel: Kernel) -> Iterator[str]:
    """For `-Minfo`."""
    source = kernel.region.statement.unit.source
    yield f"{source.name}:{source.line(kernel.region.directive.begin)}: parallel region"
    for nest in kernel.nests:
        outcome = kernel.outcomes[nest.statement]
        yield from map(readable, _nest(nest, "  "))
        for variable, operator in outcome.reductions.items():
            yield readable(f"    {variable.name}: a reduction with {operator}")
    for each in kernel.captures:
        is_address = each.passing is Passing.VALUE and each.variable.shape.kind is Kind.POINTER
        if each.is_private and not is_address and each.variable not in kernel.results:
            yield readable(f"  {each.variable.name}: {each.passing.value}")


def _nest(nest: Nest, margin: str) -> Iterator[str]:
    names = [loop.variable.name for loop in nest.loops]
    shared, rest = ", ".join(names[: nest.shared]), ", ".join(names[nest.shared :])
    roles = [f"the CPEs share {shared}"] if shared else []
    roles += [f"each takes {rest} in order"] if rest else []
    line = nest.statement.unit.source.line(nest.statement.begin)
    yield f"{margin}line {line}: {'; '.join(roles)}"
    for part in nest.parts:
        yield f"{margin}  {outline(nest, part)}: {_movement(part)}"
    for variable, reason in nest.direct.items():
        yield f"{margin}  {variable.name}: in main memory, as {reason}"
    for each in nest.inner:
        yield from _nest(each, margin + "  ")


def _movement(part: Part) -> str:
    if Mode.WRITE not in part.mode:
        return "DMA in" if part.moves else "DMA in, once"
    if not part.written:
        return "DMA in, and what changed out"
    return "DMA in and out" if Mode.READ in part.mode else "DMA out"
