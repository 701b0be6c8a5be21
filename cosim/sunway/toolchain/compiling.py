"""From a source file to an object for one kind of core.

C and C++ go through the text of LLVM IR and of assembly, which `sw64`, `ir` and `assembly` change.
Each function raises `Rejected` with the compiler's messages.
"""

import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from waferlab.cosim.sunway.toolchain import assembly, ir, old_c, precision, sw64
from waferlab.cosim.sunway.toolchain.line_tables import with_lines
from waferlab.cosim.sunway.toolchain.target import CODE_GENERATION, LANGUAGES, VECTOR, front_flags
from waferlab.cosim.toolchain import clang
from waferlab.cosim.toolchain.clang import Rejected
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import write_atomically
from waferlab.firmware.sunway.cores import Role

_BYTES = "latin-1"  # any file survives a round trip through it
_MOST_NESTED = 10
_FOR_THE_BACK_END = "-O", "-funroll-loops", "-fno-unroll-loops", "-ffp-contract="
# An instruction with one of SW64's registers, which are $0 to $31 or $f0 to $f31.
_SW64 = re.compile(r"^\s*(?:\w+:\s*)?(\w+)[ \t][^#\n\"]*\$(?:f?\d+|sp)\b", re.MULTILINE)


def language_of(source: Path) -> str:
    if source.suffix not in LANGUAGES:
        raise InputError(f"{source} is not C, C++ or assembly, to judge by its name")
    return LANGUAGES[source.suffix]


def preprocess(role: Role, source: Path, flags: Sequence[str] = (), language: str = "") -> str:
    """What clang prints for `-E`. Bytes that are not UTF-8 come as surrogates."""
    with scratch() as work:
        front = front_flags(role, language or language_of(source))
        _clang(*front, *flags, "-E", source, "-o", work / "out")
        return (work / "out").read_text(encoding="utf-8", errors="surrogateescape")


def compile_source(
    role: Role,
    source: Path,
    output: Path,
    flags: Sequence[str] = (),
    language: str = "",
    *,
    assemble: bool = True,
) -> None:
    """Write an object file, or else assembly. Warnings go to standard error."""
    language = language or language_of(source)
    with scratch() as work:
        result = work / "out"
        if language.startswith("assembler"):
            _assemble_source(role, source, flags, result)
        elif assemble:
            _assemble(_assembly(role, source, flags, language, work), result)
        else:
            result.write_text(_assembly(role, source, flags, language, work), _BYTES)
        write_atomically(output, result.read_bytes())


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="waferlab-") as name:
        yield Path(name)


def _assembly(role: Role, source: Path, flags: Sequence[str], language: str, work: Path) -> str:
    code, text = work / "code.ll", work / "code.s"
    front = *front_flags(role, language), *flags
    unoptimised = "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", code
    given: tuple[str | Path, ...] = (source,)
    try:
        _clang(*front, *given, *unoptimised)
    except Rejected as rejected:
        if not (precision.is_needed(str(rejected)) or old_c.is_needed(str(rejected))):
            raise
        _clang(*front, "-w", "-E", source, "-o", work / "converted")
        kind = "-x", "cpp-output" if language == "c" else "c++-cpp-output"
        _repair([*front, *kind], work / "converted")
        given = *kind, work / "converted"
        _clang(*front, *given, *unoptimised)
    module = code.read_text(_BYTES)
    if "-fgnu89-inline" in flags:
        if "-O0" in flags:
            _clang(*front, "-O1", "-w", *given, *unoptimised)
        module = ir.share_inlines(module, code.read_text(_BYTES))
    code.write_text(ir.adapt(sw64.translate(module), role), _BYTES)
    own = [flag for flag in flags if flag.startswith(_FOR_THE_BACK_END)]
    # Without its own assembler, clang copies `asm` statements and does not read them.
    output = "-fno-integrated-as", "-fdwarf-directory-asm", "-Qunused-arguments", "-S", "-o", text
    _clang(*VECTOR.core_flags, *CODE_GENERATION, "-O2", *own, code, *output)
    return "\n".join(assembly.finish(text.read_text(_BYTES)))


def _repair(flags: list[str], file: Path) -> None:
    """One error may hide another in the same expression."""
    for _ in range(_MOST_NESTED):
        try:
            _clang(*flags, *precision.RANGE_FLAGS, *old_c.FLAGS, file)
            return
        except Rejected as rejected:
            text = file.read_bytes().decode(_BYTES)
            edits = (edit(text, str(rejected)) for edit in (old_c.repair, precision.convert))
            if not (converted := next((each for each in edits if each != text), None)):
                return
            file.write_bytes(converted.encode(_BYTES))


def _assemble(text: str, output: Path) -> None:
    source, text = output.with_suffix(".s"), assembly.macros() + text
    source.write_text(text, _BYTES)
    try:
        _clang(
            *VECTOR.core_flags, "-Qunused-arguments", "-Wa,--no-warn", "-c", source, "-o", output
        )
    except Rejected as rejected:  # only an `asm` statement can be at fault
        place = re.search(rf"{re.escape(str(source))}:(\d+):", str(rejected))
        error = re.search(r"error: .*", str(rejected))
        if not (place and error):
            raise
        lines, number = text.split("\n"), int(place[1]) - 1
        where = assembly.source_place(lines, number)
        raise Rejected(f"{where}: {error[0]}: `{lines[number].strip()}`\n") from None


def _assemble_source(role: Role, source: Path, flags: Sequence[str], output: Path) -> None:
    expanded = output.with_suffix(".s")
    _clang(*front_flags(role, "assembler-with-cpp"), *flags, "-E", source, "-o", expanded)
    expanded.write_text(assembly.macros() + with_lines(expanded.read_text(_BYTES)), _BYTES)
    folders = (f"-I{flags[n + 1]}" for n, flag in enumerate(flags) if flag == "-I")  # for .include
    try:
        _clang(*VECTOR.core_flags, "-Qunused-arguments", *folders, "-c", expanded, "-o", output)
    except Rejected:
        text = source.read_text(_BYTES)
        if not (found := _SW64.search(text)):
            raise
        raise Rejected(
            f"{source}:{text.count(chr(10), 0, found.start(1)) + 1}: error: `{found[1]}` is SW64 "
            "assembly, and these cores are RISC-V; write the file in C or in RISC-V assembly\n"
        ) from None


def _clang(*arguments: str | Path) -> None:
    sys.stderr.write(clang.run("clang", *map(str, arguments)))
