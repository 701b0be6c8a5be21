"""`sw5cc`, `swgcc`, `mpicc` and their kin."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from waferlab.cosim.sunway.toolchain.compiling import compile_source, preprocess, scratch
from waferlab.cosim.toolchain.clang import Rejected
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import write_atomically
from waferlab.firmware.preset_file import load_preset
from waferlab.firmware.sunway.arch import PRESETS, Arch
from waferlab.tools.sunway.compiler_flags import NO_FORTRAN, Request, Source, Stage, parse

_USAGE = """\
usage: {name} [-host | -slave | -hybrid] [OPTION]... FILE...

Compile C, C++ or RISC-V assembly for waferlab's Sunway machine, or link a program.

  -host, -mhost      compile for the MPE, which is the default
  -slave, -mslave    compile for the CPEs
  -hybrid, -mhybrid  link objects and archives of both kinds
  -c, -S, -E, -M     stop at an object, at assembly, at preprocessed text or at dependencies
  -o FILE            the output
  -O0 to -O3         the default is -O2

-D, -U, -I, -L, -l, -std=, -g, -W and -f options are as in GCC. Those that tune the vendor's
compiler, such as -msimd and -OPT:..., are accepted and do nothing."""


@dataclass(frozen=True)
class Compiler:
    name: str
    cxx: bool = False
    fortran: bool = False  # it can only link, which some Makefiles of C programs use it for

    def main(self, words: Sequence[str]) -> int:
        if {"--help", "-help", "-h"} & {*words}:
            print(_USAGE.format(name=self.name))
        elif {"--version", "-version", "-V"} & {*words} or [*words] == ["-v"]:
            print(
                f"{self.name}: waferlab's compiler for its Sunway machine, which is built on clang"
            )
        else:
            request = parse(words, cxx=self.cxx)
            if self.fortran and (request.sources or not request.inputs):
                raise InputError(NO_FORTRAN)
            if not self.name.startswith("swg"):  # swgcc is new enough for C99's `inline`
                request.flags.insert(0, "-fgnu89-inline")
            try:
                carry_out(request)
            except Rejected as rejected:
                print(str(rejected).rstrip(), file=sys.stderr)
                return 1
        return 0


def carry_out(request: Request) -> None:
    sources, output = request.sources, request.output
    if not (request.inputs if request.stage is Stage.LINK else sources):
        raise InputError("no input files")
    if output and output.exists() and any(output.samefile(each) for each in _files(request)):
        raise InputError(f"the output {output} is also an input")
    if output and len(sources) > 1 and request.stage in (Stage.ASSEMBLY, Stage.OBJECT):
        raise InputError("-o names one file, but there are several sources")
    with scratch() as work:
        if request.stage is Stage.PREPROCESS:
            _preprocess(request, work)
        elif request.stage is Stage.LINK:
            _link(request, work)
        else:
            suffix = ".o" if request.stage is Stage.OBJECT else ".s"
            for source in sources:
                _compile(request, source, output or Path(source.path.stem + suffix), work)


def chosen_arch() -> Arch:
    name = os.environ.get("WAFERLAB_ARCH", "").strip()
    return load_preset(name, {each.name: each for each in PRESETS}) if name else PRESETS[0]


def _files(request: Request) -> list[Path]:
    paths = (each.path if isinstance(each, Source) else Path(each) for each in request.inputs)
    return [each for each in paths if each.is_file()]


def flags_for(request: Request, source: Source) -> list[str]:
    """One command may have sources in both languages, and then flags that suit only one."""
    cxx = source.language == "c++"
    return [
        flag
        for flag in request.flags
        if not (cxx and flag == "-fgnu89-inline")
        and not (flag.startswith("-std=") and ("++" in flag) != cxx)
    ]


def _readable(source: Source, work: Path) -> Path:
    if source.path != Path("-"):
        return source.path
    (work / "stdin").write_bytes(sys.stdin.buffer.read())
    return work / "stdin"


def _preprocess(request: Request, work: Path) -> None:
    text = "".join(
        preprocess(request.role, _readable(each, work), flags_for(request, each), each.language)
        for each in request.sources
    ).encode(errors="surrogateescape")
    if request.output and request.output != Path("-"):
        write_atomically(request.output, text)
    else:
        sys.stdout.buffer.write(text)


def dependency_flags(request: Request, source: Source) -> list[str]:
    """What -MD implies. clang cannot tell, since it writes to a temporary file."""
    given, named = {*request.flags}, request.output or Path(f"{source.path.stem}.o")
    if not {"-MD", "-MMD"} & given:
        return []
    return [
        *(() if "-MF" in given else ("-MF", str(named.with_suffix(".d")))),
        *(() if {"-MT", "-MQ"} & given else ("-MQ", str(named))),
    ]


def _compile(request: Request, source: Source, output: Path, work: Path) -> None:
    flags = [*flags_for(request, source), *dependency_flags(request, source)]
    assemble = request.stage is not Stage.ASSEMBLY
    output = Path("/dev/stdout") if output == Path("-") else output
    path = _readable(source, work)
    while True:
        try:
            compile_source(request.role, path, output, flags, source.language, assemble=assemble)
            return
        except Rejected as rejected:
            unknown = {*re.findall(r"unknown argument:? '(-f[^']*)'", str(rejected))} & {*flags}
            if not unknown:
                raise
        print(f"warning: ignoring {' '.join(sorted(unknown))}", file=sys.stderr)
        flags = [flag for flag in flags if flag not in unknown]


def _link(request: Request, work: Path) -> None:
    from waferlab.cosim.sunway.toolchain.linking import link  # most commands only compile

    arch, inputs = chosen_arch(), list[str | Path]()
    for number, each in enumerate(request.inputs):
        if isinstance(each, Source):
            inputs.append(output := work / f"{number}-{each.path.stem}.o")
            _compile(request, each, output, work)
        else:
            inputs.append(each)
    link(inputs, request.output or Path("a.out"), arch)
