"""Source lines for hand-written assembly.

The assembler's own -g skips an `.insn`, which is what each of this machine's instructions becomes.
"""

import re
from pathlib import Path

_MARKER = re.compile(r'# (\d+) "(.*)"')
# The smallest compilation unit, which only points to the table of lines.
_UNIT = """
.section .debug_abbrev, "", @progbits
.Lsw_abbreviations: .byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0
.section .debug_info, "", @progbits
.word 12; .half 4; .word .Lsw_abbreviations; .byte 8, 1; .word .Lsw_lines
.section .debug_line, "", @progbits
.Lsw_lines:
"""


def with_lines(text: str) -> str:
    """`text` is preprocessed. A compiler's output has its lines already."""
    if re.search(r"^\s*\.loc\s", text, re.MULTILINE):
        return text
    files: dict[str, int] = {}
    lines, file, number = [], "", 0
    for line in text.split("\n"):
        number += 1
        if marker := _MARKER.match(line):
            number, file = int(marker[1]) - 1, marker[2]
        elif re.match(r"\s*(?:[\w.]+:\s*)?[a-zA-Z][\w.]*(?:\s|$)(?!\s*=)", line):
            line = f".loc {files.setdefault(file, len(files) + 1)} {number}; {line}"
        lines.append(line)
    names = [f'.file {index} "{Path(name).absolute()}"' for name, index in files.items()]
    return "\n".join([*names, *lines]) + _UNIT * bool(files)
