"""What the preprocessor did with a file, read from the output of `clang -E -dD -dI`."""

import hashlib
import re
from dataclasses import dataclass, field
from itertools import islice

from waferlab.firmware.sunway.openacc.directives import Directive, parse
from waferlab.firmware.sunway.openacc.source import ENCODING, Source, TranslationError, readable

FLAGS = ("-E", "-dD", "-dI")
_MARKER = re.compile(r'# (\d+) "(.*)"((?: \d)*)')
_PRAGMA = re.compile(r"#pragma\s+acc\b(.*)", re.IGNORECASE)
_ROUTINE = re.compile(r"\s*routine\b(?:\s*\(\s*(\w+))?")
_CALLEE = re.compile(r"^[^#]*?(?<![\w(])(?!__attribute__)(\w+)\s*\(")
_SETTING = re.compile(r"#(define|undef|include|pragma pack)\b\s*(\w*)(.*)")


@dataclass
class Preprocessed:
    digest: bytes
    file: str = ""  # as clang names it
    system_headers: set[str] = field(default_factory=set)
    directives: list[Directive] = field(default_factory=list)
    routines: list[str] = field(default_factory=list)  # that the directives of headers name
    settings: list[tuple[int, int]] = field(
        default_factory=list
    )  # each active #define and the like


def has_directives(output: bytes) -> bool:
    return bool(_PRAGMA.search(output.decode(ENCODING)))


def read(source: Source, output: bytes) -> Preprocessed:
    found, file, number = Preprocessed(hashlib.sha256(output).digest()), "", 0
    macros: dict[str, str] = {}
    lines = output.decode(ENCODING).split("\n")
    for at, line in enumerate(lines):
        number += 1
        if not (line := line.strip()).startswith("#"):
            continue
        if marker := _MARKER.fullmatch(line):
            file = marker[2].encode(ENCODING).decode("unicode_escape")
            number, found.file = int(marker[1]) - 1, found.file or file
            if "3" in marker[3]:
                found.system_headers.add(file)
        elif pragma := _PRAGMA.match(line):
            if file == found.file:
                span = source.directive_on(number) or (source.start(number),) * 2
                found.directives.append(parse(source, span, pragma[1], macros))
            elif routine := _ROUTINE.match(pragma[1]):
                following = (_CALLEE.search(each) for each in islice(lines, at + 1, None))
                name = routine if routine[1] else next(filter(None, following), None)
                found.routines += [name[1]] if name else []
            else:
                raise TranslationError(
                    f"{readable(file)}:{number}: error: swacc translates only the directives "
                    f"of the file that it is given; move this function into {source.name}"
                )
        elif setting := _SETTING.match(line):
            macros.pop(setting[2], None)
            if setting[1] == "define" and not setting[3].startswith("("):
                macros[setting[2]] = setting[3].strip()
            if file == found.file and (where := source.directive_on(number)):
                found.settings.append(where)
    return found
