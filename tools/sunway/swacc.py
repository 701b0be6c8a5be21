"""`swacc`: compile C with OpenACC* directives, by way of Athread C."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from waferlab.cosim.sunway.toolchain.compiling import scratch
from waferlab.cosim.toolchain import clang
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import read_bytes, replacing, write_atomically
from waferlab.firmware.sunway.openacc import report
from waferlab.firmware.sunway.openacc.source import TranslationError
from waferlab.firmware.sunway.openacc.translation import INCLUDE, Translation
from waferlab.tools.sunway.compiler_flags import Source, Stage, parse
from waferlab.tools.sunway.compilers import carry_out
from waferlab.tools.sunway.swacc_passes import compile_halves, translated

USAGE = """\
usage: swacc [OPTION]... FILE...

Translate the OpenACC* regions of C files into Athread C, then compile and link as sw5cc does.
With -c, each object has the code of both the MPE and the CPEs.

  -keep              save the translation of NAME.c here, as NAME_host.c and NAME_slave.c
  -Minfo             say how each loop is shared and how each array moves; so do -ldmAnalyse,
                     -arrayAnalyse and -priv
  -HCFlags A,B       options for the MPE's code alone
  -SCFlags A,B       options for the CPEs' code alone
  -LFlags A,B        options for the link

All other options are those of sw5cc."""

_REPORTS = re.compile(r"-(?:Minfo(?:=.*)?|ldmAnalyse|arrayAnalyse|priv)")
_IDLE = re.compile(r"-(?:acc|fopenacc|preinline|autoSwap|dmaReuse|ver,.*)")
_LISTS = ("-HCFlags", "-SCFlags", "-LFlags")
_OWN_FLAGS = ("-fgnu89-inline", "-D_OPENACC=201306", "-isystem", str(INCLUDE))
_BANNER = b"/* Written by swacc. */\n"


@dataclass
class _Options:
    words: list[str] = field(default_factory=list)  # that sw5cc knows
    lists: dict[str, list[str]] = field(default_factory=lambda: {flag: [] for flag in _LISTS})
    keeps: bool = False
    reports: bool = False


def main(argv: Sequence[str]) -> int:
    if {"--help", "-help", "-h"} & {*argv}:
        print(USAGE)
    elif {"--version", "-version", "-V"} & {*argv} or [*argv] == ["-v"]:
        print("swacc: waferlab's translator from OpenACC* to Athread C")
    else:
        try:
            _build(_read(argv))
        except (clang.Rejected, TranslationError) as error:
            print(str(error).rstrip(), file=sys.stderr)
            return 1
    return 0


def _read(argv: Sequence[str]) -> _Options:
    options, words = _Options(), list(argv)
    while words:
        word = words.pop(0)
        if word in (*_LISTS, "-dumpcommand") and not words:
            raise InputError(f"{word} needs a value")
        if word == "-dumpcommand":
            del words[0]
        elif word in _LISTS:
            if words[0] not in _LISTS:
                options.lists[word] += words.pop(0).replace(",", " ").split()
        elif word == "-keep":
            options.keeps = True
        elif _REPORTS.fullmatch(word):
            options.reports = True
        elif not _IDLE.fullmatch(word):
            options.words.append(word)
    return options


def _build(options: _Options) -> None:
    host = parse(
        [*_OWN_FLAGS, *options.words, *options.lists["-HCFlags"], *options.lists["-LFlags"]]
    )
    slave = parse([*_OWN_FLAGS, *options.words, *options.lists["-SCFlags"], "-slave"])
    if host.stage is Stage.PREPROCESS or not host.sources:
        carry_out(host)
        return
    if host.output and any(host.output.resolve() == each.path.resolve() for each in host.sources):
        raise InputError(f"the output {host.output} is also an input")
    if host.output and len(host.sources) > 1 and host.stage is not Stage.LINK:
        raise InputError("-o names one file, but there are several sources")
    with scratch() as work:
        rest: list[Source | str] = []
        for number, each in enumerate(host.inputs):
            (folder := work / str(number)).mkdir()
            if not isinstance(each, Source) or not (translation := translated(host, each, folder)):
                rest.append(each)
                continue
            _tell(translation, each.path, options)
            output = folder / f"{each.path.stem}.o"
            compile_halves(translation, each, (host, slave), output)
            if host.stage is Stage.LINK:
                rest.append(str(output))
            else:
                with replacing(host.output or output.name) as partial:
                    partial.write_bytes(output.read_bytes())
        if host.stage is Stage.LINK or any(isinstance(each, Source) for each in rest):
            carry_out(replace(host, inputs=rest))


def _tell(translation: Translation, source: Path, options: _Options) -> None:
    for kernel in translation.kernels:
        for line in (
            *report.warnings(kernel),
            *(report.information(kernel) if options.reports else ()),
        ):
            print(line, file=sys.stderr)
    if options.keeps:
        files = {each.name: each.read_bytes() for each in INCLUDE.glob("swacc_*.h")}
        files[f"{source.stem}_host.c"] = translation.host.plain()
        files[f"{source.stem}_slave.c"] = translation.slave.plain()
        for name in files:
            if Path(name).exists() and not read_bytes(Path(name)).startswith(_BANNER):
                raise InputError(f"-keep would replace {name}, which swacc did not write")
        for name, data in files.items():
            write_atomically(name, _BANNER + data)
