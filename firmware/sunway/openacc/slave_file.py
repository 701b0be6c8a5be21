"""Writes the slave file: the user's macros and declarations, the functions that the CPEs call,
and a function for each region. All stay in the user's order, so each macro means what it did."""

import re

from waferlab.firmware.sunway.openacc import declarations
from waferlab.firmware.sunway.openacc.kernels import Kernel
from waferlab.firmware.sunway.openacc.preprocessed import Preprocessed
from waferlab.firmware.sunway.openacc.regions import Governed
from waferlab.firmware.sunway.openacc.routines import Routines
from waferlab.firmware.sunway.openacc.slave import write_kernel, write_routine
from waferlab.firmware.sunway.openacc.tree import Unit, Variable, is_definition
from waferlab.firmware.sunway.openacc.writer import Writer


def write_preamble(out: Writer, unit: Unit, kernels: list[Kernel], seen: Preprocessed) -> None:
    nests = [each for kernel in kernels for nest in kernel.nests for each in (nest, *nest.inner)]
    ranks = [len(part.spans) for nest in nests for part in nest.parts]
    out.add(
        f"#define SWACC_LOOPS {max([1, *(len(nest.loops) for nest in nests)])}",
        f"#define SWACC_RANK {max([1, *ranks])}",
        '#include "swacc_slave.h"',
    )
    # The host file includes the same headers, and its definitions are the ones that count.
    defined = dict.fromkeys(
        node.name
        for node in unit.root.children
        if node.kind == "VarDecl" and "storageClass" not in node.data
        if not node.in_source and node.file not in seen.system_headers
    )
    out.add(*(f"#pragma weak {name}" for name in defined), "")


class SlaveFile:
    def __init__(self, out: Writer, seen: Preprocessed, aliases: dict[Variable, str]) -> None:
        self.out, self.aliases = out, aliases
        self.settings = list(reversed(seen.settings))  # that are still to be written

    def write(
        self, unit: Unit, kernels: list[Kernel], routines: Routines, governed: Governed
    ) -> None:
        for group in declarations.statements(unit.root.children):
            (begin, end), last = declarations.extent(group), group[-1]
            self._write_settings(begin, includes=True)
            if last in routines.bodies:
                write_routine(self.out, last, governed)
                self._take_settings(end)
            elif is_definition(last):
                declarations.write_tags(self.out, group)
            else:
                declarations.write_group(self.out, group, routines.called, self.aliases)
            for kernel in (each for each in kernels if each.region.function is last):
                self._write_settings(kernel.region.statement.begin)
                write_kernel(self.out, kernel)
                self._take_settings(kernel.region.statement.statement_end)
            self._write_settings(end)
        self._write_settings(len(self.out.source.text), includes=True)  # which may define functions

    def _take_settings(self, before: int) -> list[tuple[int, int]]:
        taken = []
        while self.settings and self.settings[-1][0] < before:
            taken.append(self.settings.pop())
        return taken

    def _write_settings(self, before: int, *, includes: bool = False) -> None:
        """An `#include` within a declaration holds a piece of it, such as an array's values."""
        for begin, end in self._take_settings(before):
            if includes or not re.match(r"#\s*include", self.out.source.text[begin:end]):
                self.out.copy(begin, end, -self.out.source.margin(begin))
