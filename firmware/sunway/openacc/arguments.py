"""The struct in which the MPE hands a region's variables to the CPEs, seen from both sides."""

from dataclasses import dataclass

from waferlab.firmware.sunway.openacc import types
from waferlab.firmware.sunway.openacc.captures import Capture, Passing
from waferlab.firmware.sunway.openacc.kernels import Kernel
from waferlab.firmware.sunway.openacc.tree import Variable
from waferlab.firmware.sunway.openacc.types import Kind
from waferlab.firmware.sunway.openacc.writer import Writer


@dataclass(frozen=True)
class Member:
    type: str
    name: str
    value: str  # C for the MPE


def members(kernel: Kernel) -> list[Member]:
    cpes = "swacc_start()" if kernel.nests else "swacc_at_most(1)"
    if kernel.nests and (gangs := kernel.region.directive.find("num_gangs")):
        cpes = f"swacc_at_most({gangs.argument})"
    found = [Member("long", "swacc_cpes", cpes)]
    for capture in kernel.captures:
        found += _members(capture)
    return found + [Member("long", name, value) for name, value in kernel.values.items()]


def _members(capture: Capture) -> list[Member]:
    variable, name = capture.variable, capture.variable.name
    shape = variable.shape
    if capture.passing is Passing.COUNTER:
        return []
    if shape.kind is Kind.NUMBER and not capture.is_indirect:
        return [Member(types.bare(variable.declaration.type), name, name)]
    found = [Member("void *", name, f"(void *){'&' if capture.is_indirect else ''}{name}")]
    for at, extent in enumerate(shape.extents):
        if extent and not extent.isdigit():
            row = name + "[0]" * (at + (shape.kind is Kind.POINTER))
            found.append(Member("long", _extent(at, name), f"sizeof {row} / sizeof {row}[0]"))
    if capture.length:
        found.append(Member("long", f"swacc_length_{name}", capture.length))
    return found


def _extent(at: int, name: str) -> str:
    return f"swacc_extent{at}_{name}"


def write_struct(out: Writer, kernel: Kernel) -> None:
    with out.block("struct swacc_arguments {", "};"):
        out.add(*(f"{types.declare(each.type, each.name)};" for each in members(kernel)))


def own_type(variable: Variable) -> str:
    """As the user wrote it, unless that means nothing in the slave file."""
    written = variable.declaration.written_type
    return variable.shape.element if "typeof" in written or types.is_made_up(written) else written


def reference(variable: Variable) -> str:
    return f"swacc_ref_{variable.name}"


def macro(variable: Variable) -> str:
    return f"#define {variable.name} (*{reference(variable)})"


def declaration(capture: Capture) -> str:
    """What gives the variable's name its meaning on a CPE."""
    variable, name = capture.variable, capture.variable.name
    shape, member = variable.shape, f"swacc_args->{name}"
    extents = [
        each if each.isdigit() or not each else f"swacc_args->{_extent(at, name)}"
        for at, each in enumerate(shape.extents)
    ]
    if capture.is_indirect:
        name = reference(variable)
        if shape.kind is Kind.ARRAY:
            declared = types.declare_pointer(shape.element, extents, name)
        elif shape.kind is Kind.POINTER:
            declared = types.declare_pointer(shape.element, extents, f"*{name}")
        else:
            declared = types.declare_pointer(own_type(variable), [], name)
    elif shape.kind is Kind.NUMBER:
        declared = types.declare(own_type(variable), name)
    else:
        declared = types.declare_pointer(shape.element, extents[shape.kind is Kind.ARRAY :], name)
    size = f"sizeof *{name}"
    if not capture.is_indirect and shape.kind is not Kind.NUMBER:
        size += (
            f" * {extents[0] if shape.kind is Kind.ARRAY else f'swacc_args->swacc_length_{name}'}"
        )
    return declared + {
        Passing.COUNTER: ";",
        Passing.NEAR: f" = swacc_near({member}, {size});",
        Passing.PRIVATE: f" = swacc_allocate({size});",
        Passing.FIRSTPRIVATE: f" = swacc_copy({member}, {size});",
    }.get(capture.passing, f" = {member};")
