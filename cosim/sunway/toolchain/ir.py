"""What turns clang's unoptimised LLVM IR for RISC-V into a Sunway compiler's.

clang prints one definition or instruction to a line, so these passes work on the text.
"""

import re
import zlib

from waferlab.cosim.sunway.toolchain.target import PREFIX
from waferlab.firmware.sunway.cores import Role
from waferlab.firmware.sunway.memory_map import WORD_BYTES

BARRIER = 'call void asm sideeffect "", "~{memory}"()'
_NAME = r'(?:[-\w$.]+|"[^"]*")'
_FUNCTION = re.compile(rf"^(?:define|declare) ([^@\n]*)@({_NAME})\(", re.MULTILINE)
_ALIAS = re.compile(rf"^@({_NAME}) = ([^@\n]*\balias [^@\n]*)@({_NAME})", re.MULTILINE)
_GLOBAL = re.compile(rf"^@({_NAME}) = ((?:[\w()]+ )*?)(global|constant) (.*)$", re.MULTILINE)
_LOCAL = re.compile(r"\b(?:internal|private)\b")
_LDM = re.compile(r', section "\.ldm[^"]*"')
_LARGE = 1024  # elements
_BITS = {"half": 16, "float": 32, "double": 64, "ptr": 64, "fp128": 128}


def adapt(text: str, role: Role) -> str:
    text = _guard_spins(_align_arrays(text))
    # clang clears a variable-length array of any size along with the small variables.
    text = re.sub(r"^ +call void @llvm\.memset\S*\(.*i64 %.*!annotation.*\n", "", text, flags=re.M)
    text = _prefix_functions(_place_in_ldm(text)) if role is Role.CPE else text
    return _large_arrays_last(text)


def share_inlines(text: str, hinted: str) -> str:
    """Programs define a plain `inline` function in a header that several files include.

    `hinted` is the same source's IR for an optimising level, which alone marks those functions.
    """
    groups = re.findall(r'^attributes (#\d+) = \{[^"\n]*\binlinehint\b', hinted, re.MULTILINE)
    defined = re.findall(rf"^define dso_local [^@\n]*@({_NAME})\(.* (#\d+) ", hinted, re.MULTILINE)
    names = {name for name, group in defined if group in groups}
    return re.sub(
        rf"^define (?=dso_local [^@\n]*@({_NAME})\()",
        lambda line: "define weak_odr " if line[1] in names else line[0],
        text,
        flags=re.MULTILINE,
    )


def _align_arrays(text: str) -> str:
    """Programs pass plain arrays to simd_load, which needs whole words."""

    def aligned(line: re.Match[str]) -> str:
        start, kind, rest = line.groups()
        if not (_holds_a_vector(kind) or rest.startswith(", i64 %")):
            return line[0]
        if 'section "' in rest and not _LDM.search(rest):  # the user packs such a section
            return line[0]
        rest = re.sub(r", align (?:1|2|4|8|16)\b", f", align {WORD_BYTES}", rest)
        return start + kind + rest

    kind = r'(?:\[\d+ x )*(?:<?\{ |<\d+ x \w+>|%"[^"]*"|[%\w.]+)'
    start = rf"  %\S+ = alloca |@{_NAME} = (?!external|private|appending)(?:[\w()]+ )*?"
    return re.sub(
        rf"^({start}(?:global|constant) )({kind})(.*)$", aligned, text, flags=re.MULTILINE
    )


def _holds_a_vector(kind: str) -> bool:
    """A struct may well, whatever its size."""
    *lengths, element = kind.replace("[", "").split(" x ") if "<" not in kind else ["{"]
    bits = int(element[1:]) if re.fullmatch(r"i\d+", element) else _BITS.get(element, 256)
    for length in lengths:
        bits *= int(length)
    return bits >= 8 * WORD_BYTES or (bits, element) == (128, "float")


def _large_arrays_last(text: str) -> str:
    """Working programs write a little past their last array, which must then hit no variable."""
    array = rf"@({_NAME}) = (?:internal|dso_local) global \[(\d+) x .* zeroinitializer"

    def placed(line: re.Match[str]) -> str:
        start, name, length = line.groups()
        section = f', section ".bss..large.{name.strip(chr(34))}"'
        return start + section * (int(length) >= _LARGE)

    return re.sub(f"^({array})(?=, align)", placed, text, flags=re.MULTILINE)


def _guard_spins(text: str) -> str:
    """A loop that stores nothing waits for another core or a DMA, so it must load again.

    Nor may what follows it use a value that was loaded before.
    """
    lines, guarded = text.split("\n"), set[int]()
    quiet: dict[str, int] = {}  # the labels since the last store, and their lines
    for number, line in enumerate(lines):
        if line.startswith(("define ", "  store ")):
            quiet.clear()
        elif label := re.match(rf"({_NAME}):", line):
            quiet[label[1]] = number
        elif line.startswith("  br "):
            for target in re.findall(rf"label %({_NAME})", line):
                guarded.update(range(quiet.get(target, number + 1), number + 1))
    return "\n".join(
        f"  {BARRIER}\n{line}" if number in guarded and line.startswith("  br ") else line
        for number, line in enumerate(lines)
    )


def _place_in_ldm(text: str) -> str:
    """Each variable gets a section of its own, so that the linker can drop an unused one."""
    groups = []

    def placed(line: re.Match[str]) -> str:
        name, linkage, kind, rest = line.groups()
        if not (_LDM.search(rest) or "thread_local" in linkage):
            return line[0]
        linkage, rest = re.sub(r"thread_local\S* ", "", linkage), _LDM.sub("", rest)
        if "external" in linkage:
            return f"@{name} = {linkage}{kind} {rest}"
        body, after = re.split(r"(?=(?:, comdat\S*)?, align \d+(?:, !.*)?$)", rest, maxsplit=1)
        body += f', section ".ldm.{name.strip(chr(34))}"'
        zeros = re.search(r" (?:zeroinitializer|null|0|0\.0+e\+00), section", body)
        if zeros and linkage.strip() in ("", "dso_local"):
            # As with a common symbol, several files may define it, but only with one type.
            groups.append(f'$"{name.strip(chr(34))}.{zlib.crc32(body.encode()):x}"')
            body += f", comdat({groups[-1]})"
        return f"@{name} = {linkage}{kind} {body}{after}"

    text = _GLOBAL.sub(placed, text)
    text = re.sub(
        r"call [^@\n]*@llvm\.threadlocal\.address\.p0\([^@]*(@[^)]*)\)",
        r"getelementptr i8, ptr \1, i64 0",
        text,
    )
    return text + "".join(f"\n{group} = comdat any" for group in groups)


def _prefix_functions(text: str) -> str:
    """The linker gives a name of the C library its prefix too, if no CPE code defines it."""
    found = _FUNCTION.findall(text)
    functions = {name for _, name in found}
    found += [(how, name) for name, how, target in _ALIAS.findall(text) if target in functions]
    names = {name for how, name in found if not (_LOCAL.search(how) or name.startswith("llvm."))}

    # One that has the prefix already answers to both names.
    kept = {name for name in names if name.removeprefix(PREFIX) not in names}
    names -= kept

    def prefixed(token: re.Match[str]) -> str:
        sigil, name = token.groups()
        return sigil + re.sub('^"?', rf"\g<0>{PREFIX}", name) if name in names else token[0]

    defined = re.findall(rf"^define (?!available_ext)[^@\n]*@({_NAME})\(", text, re.MULTILINE)
    second = (f"\n@{PREFIX}{n} = weak alias void (), ptr @{n}" for n in defined if n in kept)
    return re.sub(rf'"[^"]*"|([@$])({_NAME})', prefixed, text) + "".join(second)


def source_place(text: str, instruction: str) -> str:
    """The file and line of an instruction, as a message starts with them."""

    def field(node: str, name: str) -> str:
        found = re.search(rf'^!{node} = .*?[( ]{name}: !?("[^"]*"|\d+)', text, re.MULTILINE)
        return found[1].strip('"') if found else ""

    if not (location := re.search(r"!dbg !(\d+)", instruction)):
        return re.findall(r'^source_filename = "(.*)"', text, re.MULTILINE)[0] or "?"
    file = field(field(field(location[1], "scope"), "file"), "filename")
    return f"{unescaped(file)}:{field(location[1], 'line')}"


def unescaped(string: str) -> str:
    data = re.sub(rb"\\([0-9A-F]{2})", lambda code: bytes([int(code[1], 16)]), string.encode())
    return data.decode(errors="replace")
