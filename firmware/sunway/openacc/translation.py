"""Translates one C file with OpenACC* directives into a host file and a slave file."""

import re
from dataclasses import dataclass
from pathlib import Path

from waferlab.firmware.sunway.openacc import declarations
from waferlab.firmware.sunway.openacc.host import write_host
from waferlab.firmware.sunway.openacc.kernels import Kernel, plan
from waferlab.firmware.sunway.openacc.preprocessed import Preprocessed
from waferlab.firmware.sunway.openacc.regions import Governed, Region, find_regions, govern
from waferlab.firmware.sunway.openacc.routines import Routines, declared_routines, reached_from
from waferlab.firmware.sunway.openacc.slave_file import SlaveFile, write_preamble
from waferlab.firmware.sunway.openacc.source import Source
from waferlab.firmware.sunway.openacc.tree import Unit, Variable
from waferlab.firmware.sunway.openacc.writer import Writer

INCLUDE = Path(__file__).parent / "include"
_FEATURES = re.compile(r"#\s*define\s+_\w+_SOURCE\b")  # which must come before our headers


@dataclass(frozen=True)
class Translation:
    host: Writer
    slave: Writer
    kernels: list[Kernel]
    has_slave_code: bool


def translate(source: Source, seen: Preprocessed, tree: bytes) -> Translation:
    """`tree` is clang's, as JSON. It raises `TranslationError`."""
    unit = Unit(source, seen.file, tree)
    governed = govern(unit, seen.directives)
    regions = find_regions(governed)
    named = [*declared_routines(unit, seen.directives), *seen.routines]
    routines = reached_from(unit, (region.statement for region in regions), named)
    _check_placement(governed, regions, routines)
    # Static functions and variables of several files may share a name.
    tag = seen.digest.hex()[:6]
    kernels = [plan(each, _name(each, regions, tag), seen.system_headers) for each in regions]
    aliases = _aliases(routines, tag)
    host, slave = Writer(source, seen.directives), Writer(source, seen.directives)
    for begin, end in seen.settings:
        if _FEATURES.match(source.text, begin, end):
            host.copy(begin, end)
            slave.copy(begin, end)
    write_host(host, kernels, aliases)
    write_preamble(slave, unit, kernels, seen)
    SlaveFile(slave, seen, aliases).write(unit, kernels, routines, governed)
    return Translation(
        host, slave, kernels, bool(kernels) or any(each.in_source for each in routines.bodies)
    )


def _name(region: Region, regions: list[Region], tag: str) -> str:
    siblings = [each for each in regions if each.function is region.function]
    return f"{region.function.name}_region{siblings.index(region) + 1}_{tag}"


def _aliases(routines: Routines, tag: str) -> dict[Variable, str]:
    """Names by which the slave file's functions reach the host file's static variables."""
    aliases = {}
    for variable, use in routines.used.items():
        if declarations.is_static(variable) and not declarations.is_repeated(variable):
            if not variable.declaration.in_source:
                raise use.unit.source.error(
                    use.begin if use.in_source else 0,
                    f"a header defines the static variable '{variable.name}', so the CPEs would "
                    "have another; define it in this file",
                )
            aliases[variable] = f"swacc_{tag}_{variable.name}"
    return aliases


def _check_placement(governed: Governed, regions: list[Region], routines: Routines) -> None:
    for statement, directives in governed.items():
        source = statement.unit.source
        is_called = any(statement.within(each) for each in routines.bodies)
        is_in_region = any(statement.within(each.statement) for each in regions)
        for each in directives:
            if each.is_region and is_called:
                cause = "the CPEs call this function, so it cannot have a parallel region"
                raise source.error(each.begin, cause)
            if each.name == "loop" and not is_in_region and (not is_called or each.find("gang")):
                cause = "this loop is outside any parallel region; write `parallel loop`"
                raise source.error(each.begin, cause)
