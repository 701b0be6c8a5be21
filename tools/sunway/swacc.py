"""`swacc`: compile C with OpenACC* directives, by way of Athread C."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from waferlab.cosim.sunway.toolchain.compiling import scratch
from waferlab.cosim.sunway.toolchain.target import front_flags
from waferlab.cosim.toolchain import clang
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import read_bytes, replacing, write_atomically
from waferlab.firmware.sunway.cores import Role
from waferlab.firmware.sunway.openacc import preprocessed, report
from waferlab.firmware.sunway.openacc.source import Source as Text
from waferlab.firmware.sunway.openacc.source import TranslationError
from waferlab.firmware.sunway.openacc.translation import INCLUDE, Translation, translate
from waferlab.tools.sunway.compiler_flags import Request, Source, Stage, parse
from waferlab.tools.sunway.compilers import carry_out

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
_DEPENDENCIES = re.compile(r"-M(?:M?D|[PG])?|-M[FTQ]")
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
            if not isinstance(each, Source) or not (translation := _translate(host, each, folder)):
                rest.append(each)
                continue
            _tell(translation, each.path, options)
            output = folder / f"{each.path.stem}.o"
            _compile(translation, each.path, (host, slave), output)
            if host.stage is Stage.LINK:
                rest.append(str(output))
            else:
                with replacing(host.output or output.name) as partial:
                    partial.write_bytes(output.read_bytes())
        if host.stage is Stage.LINK or any(isinstance(each, Source) for each in rest):
            carry_out(replace(host, inputs=rest))


def _translate(request: Request, source: Source, work: Path) -> Translation | None:
    """None if the file has nothing for the CPEs."""
    if source.language not in ("c", "c++"):
        return None
    if source.path == Path("-"):
        raise InputError("swacc reads files, not standard input")
    # Only the compilation itself can tell which -f options clang knows.
    flags = [each for each in _without_dependencies(request.flags) if not each.startswith("-f")]
    flags = [
        each
        for each in flags
        if not (each.startswith("-std=") and ("++" in each) != (source.language == "c++"))
    ]
    front = (
        "clang",
        *front_flags(request.role, source.language),
        "-fgnu89-inline" * (source.language == "c"),
        *flags,
        str(source.path),
    )
    front = tuple(filter(None, front))
    clang.run(
        *front, "-w", *preprocessed.FLAGS, *_dependencies(request, source), "-o", str(work / "text")
    )
    text = Text(str(source.path), read_bytes(source.path))
    seen = preprocessed.read(text, (work / "text").read_bytes())
    if not seen.directives:
        return None
    if source.language != "c":
        cause = "swacc translates C, not C++; move this loop into a C function in a file of its own"
        raise text.error(seen.directives[0].begin, cause)
    warnings = clang.run(*front, "-fsyntax-only")
    tree = clang.run(*front, "-w", "-fsyntax-only", "-Xclang", "-ast-dump=json")
    try:
        translation = translate(text, seen, tree.encode(errors="surrogateescape"))
    except RecursionError:
        raise InputError(f"{source.path}: its expressions are nested too deeply") from None
    if not translation.has_slave_code:
        return None
    if request.role is Role.CPE or request.stage is Stage.ASSEMBLY:
        raise InputError(
            f"{source.path} has code for both kinds of core, so -slave and -S do not apply; "
            "-keep saves its two halves"
        )
    sys.stderr.write(warnings)
    return translation


def _without_dependencies(flags: list[str]) -> list[str]:
    return [
        flag
        for before, flag in zip(["", *flags], flags, strict=False)
        if not _DEPENDENCIES.fullmatch(flag) and before not in ("-MF", "-MT", "-MQ")
    ]


def _dependencies(request: Request, source: Source) -> list[str]:
    """The options that write a rule for make, which must name the user's file."""
    flags = request.flags
    if not {"-MD", "-MMD"} & {*flags}:
        return []
    target = request.output or Path(f"{source.path.stem}.o")
    given = [
        flag
        for before, flag in zip(["", *flags], flags, strict=False)
        if _DEPENDENCIES.fullmatch(flag) or before in ("-MF", "-MT", "-MQ")
    ]
    named = [] if {"-MT", "-MQ"} & {*flags} else ["-MQ", str(target)]
    return ["-MF", str(target.with_suffix(".d")), *named, *given]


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


def _compile(
    translation: Translation, source: Path, requests: tuple[Request, Request], output: Path
) -> None:
    objects = []
    for request, half in zip(requests, (translation.host, translation.slave), strict=True):
        path = output.with_name(f"{source.stem}_{request.role.value}.c")
        path.write_bytes(half.marked())
        objects.append(path.with_suffix(".o"))
        # The warnings have been given, and a pointer into a buffer starts before that buffer.
        flags = ["-iquote", str(source.parent), *_without_dependencies(request.flags), "-w"]
        flags += ["-fwrapv-pointer"] * (request.role is Role.CPE)
        carry_out(Request(request.role, Stage.OBJECT, objects[-1], flags, [Source(path, "c")]))
    clang.run("ld.lld", "-r", "--threads=1", *map(str, objects), "-o", str(output))
