"""Reading the command line of a Sunway compiler, as real Makefiles write it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from waferlab.cosim.sunway.toolchain.target import LANGUAGES
from waferlab.firmware.errors import InputError
from waferlab.firmware.sunway.cores import Role

NO_FORTRAN = "Fortran is not supported; the Sunway machine runs C and C++"


class Stage(IntEnum):
    """The last step to take."""

    PREPROCESS = 0
    ASSEMBLY = 1
    OBJECT = 2
    LINK = 3


class Source(NamedTuple):
    path: Path
    language: str


@dataclass
class Request:
    role: Role = Role.MPE
    stage: Stage = Stage.LINK
    output: Path | None = None
    flags: list[str] = field(default_factory=list)  # for clang
    inputs: list[Source | str] = field(default_factory=list)  # with lld's words, in their order

    @property
    def sources(self) -> list[Source]:
        return [each for each in self.inputs if isinstance(each, Source)]


_STAGES = {"-c": Stage.OBJECT, "-S": Stage.ASSEMBLY} | dict.fromkeys(
    ("-E", "-M", "-MM"), Stage.PREPROCESS
)
_ROLES = {"host": Role.MPE, "hybrid": Role.MPE, "slave": Role.CPE}
_WITH_VALUE = re.compile(
    r"(-[oxDUILlu]|-M[FTQ]|-i(?:nclude|macros|system|quote|dirafter)|-ver$|-Xlinker$|--param$)(.*)"
)
_FOR_CLANG = re.compile(r"-(?:std=.*|ansi|pedantic|w|[Wf].+|M(?:M?D|[GP])?|MM|[PCH]|d[DM]|undef)")
# These tune the vendor's compiler, or ask for what is always so here, or would hide the lines.
_IGNORED = re.compile(
    r"-(?:(?:OPT|WOPT|LNO|CG|GRA|SWP|IPA|INLINE|TENV|TARG|LANG|LIST|PHASE|DEBUG):.*"
    r"|m[\w=.+-]+|ipa|IPA|INLINE|inline|noinline|ftz|allshare|static.*|pthread"
    r"|pipe|rdynamic|s|g0|p|pg|v|cpp|keep|simd|ieee|no-pie|pie|Werror.*|Wa,.*|pedantic-errors|G\d+"
    r"|f(?:no-)?(?:PIC|pic|PIE|pie|lto.*|address_align=.*|tree-.*|.*vectorize|stack-protector.*"
    r"|permissive|preprocessed|second-underscore|strict-aliasing|sched.*))"
)
# What the C library and our runtime stand in for.
_BUILT_IN = re.compile(
    r"(?:c|m|rt|dl|util|pthread|gcc(?:_s|_eh)?|(?:std)?c\+\+|athread|mpi(?:ch|cxx)?)(?:_slave)?|slave"
)
_LEVELS = {"-O": "-O2", "-O4": "-O3", "-Ofast": "-O3 -ffast-math"}


def parse(words: Sequence[str], *, cxx: bool = False) -> Request:
    """`cxx` reads C files as C++, as g++ does."""
    request, language, rest = Request(), "none", iter(words)
    for word in rest:
        if word == "-" or not word.startswith("-"):
            request.inputs.append(_input(word, language, cxx))
        elif (side := word[1:].removeprefix("m")) in _ROLES:
            request.role = _ROLES[side]
        elif word in _STAGES:
            request.stage = min(request.stage, _STAGES[word])
            request.flags += [word] if word.startswith("-M") else []
        elif not _plain(request, word):
            flag, value = _with_value(word, rest)
            if flag == "-x":
                language = value
            else:
                _valued(request, flag, value)
    if "-s" in words and request.output and request.output.suffix == ".s":
        request.stage = min(request.stage, Stage.ASSEMBLY)  # public Makefiles mean -S by it
    return request


def _plain(request: Request, word: str) -> bool:
    """Returns whether it was a flag without a value."""
    if word in ("-shared", "-dynamic"):
        raise InputError(f"{word} is not supported: programs are static, so make an archive")
    if word in ("-fopenmp", "-openmp", "-mp"):
        request.flags.append("-Wsource-uses-openmp")  # it warns that the pragmas do nothing
    elif word.startswith("-Wl,"):
        request.inputs += filter(None, word.split(",")[1:])
    elif re.fullmatch(r"-O(?:[0-4sg]|fast)?", word):
        request.flags += _LEVELS.get(word, word).split()
    elif re.fullmatch(r"-g(?:gdb|dwarf-?)?[1-5]?", word):
        request.flags.append("-g")
    elif not _IGNORED.fullmatch(word):
        if not _FOR_CLANG.fullmatch(word):
            return False
        request.flags.append(word)
    return True


def _with_value(word: str, rest: Iterator[str]) -> tuple[str, str]:
    if not (found := _WITH_VALUE.fullmatch(word)):
        raise InputError(f"unknown option {word}; --help lists the options")
    if (value := found[2] or next(rest, None)) is None:
        raise InputError(f"{word} needs a value")
    return found[1], value


def _valued(request: Request, flag: str, value: str) -> None:
    if flag == "-o":
        request.output = Path(value)
    elif flag == "-Xlinker":
        request.inputs.append(value)
    elif flag in ("-L", "-l", "-u"):
        if not (flag == "-l" and _BUILT_IN.fullmatch(value)):
            request.inputs += flag, value
    elif flag not in ("-ver", "--param"):
        request.flags += flag, value


def _input(word: str, language: str, cxx: bool) -> Source | str:
    path = Path(word)
    if re.fullmatch(r"\.(?:f|for|ftn|f\d\d)", path.suffix, re.IGNORECASE):
        raise InputError(f"{word}: {NO_FORTRAN}")
    if word != "-" and not path.exists():
        raise InputError(f"{word}: no such file")
    if language == "none":
        language = "c" if word == "-" or path.suffix == ".h" else LANGUAGES.get(path.suffix, "")
        language = "c++" if cxx and language == "c" else language
    elif language not in (*LANGUAGES.values(), "assembler"):
        raise InputError(f"-x {language} is not supported; choose c, c++ or assembler")
    return Source(path, language) if language else word
