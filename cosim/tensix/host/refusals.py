"""Turning what the compiler and the linker say into one message about the user's line."""

import re
from pathlib import Path
from typing import NamedTuple

from waferlab.cosim.rtl.commands import last_lines
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.program import KernelSpec, Role
from waferlab.firmware.tensix.sources import DEFINES, INCLUDE, is_users

_DIAGNOSTIC = re.compile(
    r"^(?P<file>\S.*?):(?P<line>\d+):\d+: (?:fatal )?(?P<kind>error|note): (?P<text>.*)\n"
    r"(?P<quote>(?: +\d* \|.*\n)*)",
    re.MULTILINE,
)
_UNKNOWN = re.compile(
    r"(?:undeclared identifier|unknown type name|(?:member|template) named) '(\w+)'"
)
_SFPI = r"sfpi\w*|v(?:Float|U?Int|Const)\w*|v_(?:if|and|block)|dst_reg|TTI?_[A-Z0-9_]+|SFPU\w*"
_LOW_LEVEL = (
    "waferlab's compute engine has commands of its own, so use the calls of api/compute instead"
)
_REGISTERS = r"ncrisc_noc_\w+|noc_cmd_buf_\w+|NOC_CMD_BUF_\w+|NOC_STATUS_\w+"
_UNLINKED = {
    r"operator (new|delete).*|[mc]alloc|free": "a kernel has no heap, so use a std::array",
    r"f?(printf|puts|putchar)": "a kernel prints with DPRINT",
}
_MOST_NOTES = 3


class _Diagnostic(NamedTuple):
    file: str
    line: str
    kind: str
    text: str
    quote: str  # the source, with a caret

    def __str__(self) -> str:
        file = self.file.removeprefix(f"{INCLUDE}/").rpartition("/ziglang/lib/")[2]
        return f"{file}:{self.line}: {self.kind}: {self.text}\n{self.quote}".rstrip()


def explain(kernel: KernelSpec, core: Core, output: str) -> str:
    which = f" for the {core.name.lower()} core" if kernel.role is Role.COMPUTE else ""
    found = [_Diagnostic(*match.groups()) for match in _DIAGNOSTIC.finditer(output)]
    reason = _compiler([*found, *_includers(output)], kernel.role) if found else _linker(output)
    return f"{kernel} does not compile{which}:\n{reason}"


def _includers(output: str) -> list[_Diagnostic]:
    """The lines that included the file at fault, from the inside out."""
    places = re.findall(r"^In file included from (.*):(\d+):$", output, re.MULTILINE)
    users = ((file, line) for file, line in reversed(places) if is_users(file))
    return [_Diagnostic(file, line, "note", "included here", "") for file, line in users]


def _compiler(found: list[_Diagnostic], role: Role) -> str:
    error, *notes = found
    if "undeclared identifier 'kernel_main'" in error.text:
        return "it defines neither `void kernel_main()` nor `NAMESPACE::MAIN`"
    if any("the_host_gave_no_compile_time_argument" in each.text for each in notes):
        call = next((m for each in notes if (m := re.search(r'"(.*?)"', each.text))), None)
        text = f"the host gave no compile-time argument named {call[1] if call else 'so'}"
        error, notes = error._replace(text=text), []
    if refusal := _refusal(error, role):
        quote = "".join(error.quote.splitlines(keepends=True)[:2])  # without clang's own guess
        error = error._replace(text=refusal, quote=quote)
        notes = [] if is_users(error.file) else notes
    users = [each for each in notes if is_users(each.file)]
    if users and not is_users(error.file):
        # An error inside a template or a macro of ours is the fault of the line that used it.
        text = re.sub(r"^static assertion failed.*?': ", "", error.text).strip('"')
        return str(users[0]._replace(kind="error", text=text))
    if error.file == DEFINES:
        return f"in one of its defines: {error.text}\n{error.quote}".rstrip()
    return "\n".join(map(str, [error, *notes[:_MOST_NOTES]]))


def _refusal(error: _Diagnostic, role: Role) -> str | None:
    text = error.text
    if marked := re.fullmatch(r"call to .* declared with 'error' attribute: (.*)", text):
        return marked[1]
    if missing := re.fullmatch(r"'(.*)' file not found", text):
        header = missing[1]
        if re.search(r"(^|/)(llk_|sfpi|ckernel_sfpu)", header):
            return f"{header} is a header of low-level or SFPI code, which is refused: {_LOW_LEVEL}"
        return (
            f"there is no header {header}: waferlab lacks it, "
            "and it is neither beside the kernel nor in its include paths"
        )
    if unknown := _UNKNOWN.search(text):
        name = unknown[1]
        # clang complains of a call's unknown arguments before the call itself.
        if call := re.search(r"\b_*llk_\w+(?= *[<(]|$)", f"{error.quote}{name}"):
            return f"{call[0]} is a low-level (LLK) call, which is refused: {_LOW_LEVEL}"
        if re.fullmatch(_REGISTERS, name):
            return f"{name} uses the NoC's own registers, which is refused: use the noc_async calls"
        if re.fullmatch(_SFPI, name):
            return f"{name} is SFPI or Tensix instruction code, which is refused: {_LOW_LEVEL}"
        if name.startswith("RISCV_DEBUG_REG_WALL_CLOCK"):
            return f"{name} is a register that waferlab lacks: use get_timestamp()"
        if "undeclared" in text and (advice := _whereabouts(name, role)):
            return f"{name} is not declared: {advice}"
    return None


def _whereabouts(name: str, role: Role) -> str | None:
    """For a call that our headers do have."""
    stem = re.escape(name.removesuffix("_init"))
    declared = re.compile(rf"^ *WAFERLAB_(?:API [\w ]+ {stem}\(|\w+\({stem}\b)", re.MULTILINE)

    def header(folder: str) -> Path | None:
        paths = sorted((INCLUDE / folder).rglob("*.h"))
        return next((each for each in paths if declared.search(each.read_text("utf-8"))), None)

    if found := header("api/compute"):
        is_compute = role is Role.COMPUTE
        return f'include "{found.relative_to(INCLUDE)}"' if is_compute else "it is a compute call"
    if role is Role.COMPUTE and header("waferlab/dataflow"):
        return "only a reader or a writer has it"
    return None


def _linker(output: str) -> str:
    if undefined := re.search(r"undefined symbol: (.*)\n(?:>>> referenced by (.*))?", output):
        name, place = undefined[1], re.sub(r".* \((.*)\)", r"\1", undefined[2] or "")
        place = place.removeprefix("./")
        if "part_of_a_word" in name:
            return f"{place}: error: an inline write of part of a word is refused"
        if "the_host_gave_no_compile_time_argument" in name:
            return f"{place}: error: the host gave no compile-time argument of this name"
        hint = "".join(f": {text}" for key, text in _UNLINKED.items() if re.fullmatch(key, name))
        where = f"{place}: " if is_users(place) else ""
        return f"{where}error: {name} is used, and nothing defines it{hint}"
    if full := re.findall(r"region '(\w+)': overflowed by (\d+) bytes", output):
        region, excess = full[-1]
        what, field = ("code", "code") if region == "code" else ("variables and constants", "ram")
        return f"a core lacks {int(excess):,} bytes for its {what}; see the preset's {field}_bytes"
    return last_lines(output, 10)
