"""Writes the host file: the user's own, with a spawn and a join in place of each region."""

from waferlab.firmware.sunway.openacc import arguments
from waferlab.firmware.sunway.openacc.kernels import Kernel
from waferlab.firmware.sunway.openacc.tree import Variable
from waferlab.firmware.sunway.openacc.writer import Writer


def write_host(out: Writer, kernels: list[Kernel], aliases: dict[Variable, str]) -> None:
    at = 0
    out.add('#include "swacc_host.h"')
    out.add(*(f"extern void SLAVE_FUN({kernel.name})(void *);" for kernel in kernels))
    for kernel in kernels:
        statement = kernel.region.statement
        out.copy(at, statement.begin)
        out.at, out.margin = kernel.region.directive.begin, out.source.margin(statement.begin)
        if condition := kernel.region.directive.find("if"):
            with out.block():
                with out.block(f"if ({condition.argument}) {{", "} else"):
                    _write_spawn(out, kernel)
                out.copy(statement.begin, statement.statement_end, 8)
        else:
            with out.block():
                _write_spawn(out, kernel)
            _keep_directives(out, statement.begin, statement.statement_end)
        at, out.margin = statement.statement_end, 0
    out.copy(at, len(out.source.text))
    for variable, alias in aliases.items():
        name, out.at = variable.name, variable.declaration.begin
        out.add(f'extern __typeof__({name}) {alias} __attribute__((alias("{name}")));')


def _write_spawn(out: Writer, kernel: Kernel) -> None:
    arguments.write_struct(out, kernel)
    with out.block("struct swacc_arguments swacc_args = {", "};"):
        out.add(*(f"{each.value}," for each in arguments.members(kernel)))
    out.add(f"athread_spawn({kernel.name}, &swacc_args);", "athread_join();")
    out.add(*(f"{each.name} = swacc_args.{each.name};" for each in kernel.results))


def _keep_directives(out: Writer, begin: int, end: int) -> None:
    """The rest of the file may need a `#define` from inside the region."""
    for first, last in out.source.directives:
        if begin < first < end and "pragma" not in out.source.text[first:last].split("(")[0]:
            out.copy(first, last)
