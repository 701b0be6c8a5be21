"""The runs of clang that come before and after the translation of one file."""

import re
import sys
from pathlib import Path

from waferlab.cosim.sunway.toolchain import old_c
from waferlab.cosim.sunway.toolchain.target import front_flags
from waferlab.cosim.toolchain import clang
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import read_bytes
from waferlab.firmware.sunway.cores import Role
from waferlab.firmware.sunway.openacc import preprocessed
from waferlab.firmware.sunway.openacc.source import Source as Text
from waferlab.firmware.sunway.openacc.translation import Translation, translate
from waferlab.tools.sunway.compiler_flags import Request, Source, Stage
from waferlab.tools.sunway.compilers import carry_out, dependency_flags, flags_for

# These would change what clang prints, and only a compilation can tell which -f options it knows.
_NOT_FOR_READING = re.compile(r"-(?:f.*|[PCH]|d[DM])")


def translated(request: Request, source: Source, work: Path) -> Translation | None:
    """None if the file has nothing for the CPEs."""
    if source.language not in ("c", "c++"):
        return None
    if source.path == Path("-"):
        raise InputError("swacc reads files, not standard input")
    flags, for_make = _split_flags(request, source)
    flags = [each for each in flags if not _NOT_FOR_READING.fullmatch(each)]
    front = "clang", *front_flags(request.role, source.language), *flags, str(source.path)
    clang.run(*front, "-w", *preprocessed.FLAGS, *for_make, "-o", str(work / "text"))
    if not preprocessed.has_directives(output := (work / "text").read_bytes()):
        return None
    text = Text(str(source.path), read_bytes(source.path))
    seen = preprocessed.read(text, output)
    if not seen.directives and not (seen.routines and source.language == "c"):
        return None
    if source.language != "c":
        cause = "swacc translates C, not C++; move this loop into a C function in a file of its own"
        raise text.error(seen.directives[0].begin, cause)
    reading = [*front, "-fgnu89-inline", "-fsyntax-only"]
    try:
        warnings = clang.run(*reading)
    except clang.Rejected as rejected:
        if not (early := old_c.early_declarations(output.decode("latin-1"), str(rejected))):
            raise
        (work / "early.h").write_text(early, "latin-1")
        reading += "-include", str(work / "early.h")
        warnings = clang.run(*reading)
    tree = clang.run(*reading, "-w", "-Xclang", "-ast-dump=json")
    try:
        translation = translate(text, seen, tree.encode())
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


def compile_halves(
    translation: Translation, source: Source, requests: tuple[Request, Request], output: Path
) -> None:
    """Make one object, by the MPE's request and the CPEs'. Its folder takes the other files."""
    objects = []
    for request, half in zip(requests, (translation.host, translation.slave), strict=True):
        path = output.with_name(f"{source.path.stem}_{request.role.value}.c")
        path.write_bytes(half.marked())
        objects.append(path.with_suffix(".o"))
        # The warnings have been given, and a pointer into a buffer starts before that buffer.
        flags = ["-iquote", str(source.path.parent), *_split_flags(request, source)[0], "-w"]
        flags += ["-fwrapv-pointer"] if request.role is Role.CPE else []
        carry_out(Request(request.role, Stage.OBJECT, objects[-1], flags, [Source(path, "c")]))
    clang.run("ld.lld", "-r", "--threads=1", *map(str, objects), "-o", str(output))


def _split_flags(request: Request, source: Source) -> tuple[list[str], list[str]]:
    """Those that suit the source, and apart from them those that write a rule for make."""
    flags, for_make, words = [], [], iter(flags_for(request, source))
    for word in words:
        if word.startswith("-M"):
            for_make += [word, next(words)] if word in ("-MF", "-MT", "-MQ") else [word]
        else:
            flags.append(word)
    return flags, [*for_make, *dependency_flags(request, source)]
