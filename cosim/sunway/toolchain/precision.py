"""Conversions between doublev4 and floatv4, which Sunway's C has and clang's lacks.

clang's errors show where they are, and a call of a function in simd.h is put there.
"""

import re

RANGE_FLAGS = "-fsyntax-only", "-w", "-ferror-limit=0", "-fdiagnostics-print-source-range-info"
_CONVERT = "__sw_other_precision("
_TYPE = re.compile(r"\(vector of 4 '(double|float)' values\)")
_ERROR = re.compile(r":((?:\{\d+:\d+-\d+:\d+\})+): error: (.*)")


def is_needed(errors: str) -> bool:
    return any(len(set(_TYPE.findall(line))) == 2 for line in errors.splitlines())


def convert(text: str, errors: str) -> str:
    """`errors` are what clang says of the preprocessed `text`, under RANGE_FLAGS."""
    starts = [0, 0, *(each.end() for each in re.finditer("\n", text))]
    spans = set()
    for ranges, message in _ERROR.findall(errors):
        if not is_needed(message):
            continue
        places = [starts[int(n)] + int(at) - 1 for n, at in re.findall(r"(\d+):(\d+)", ranges)]
        start, end = places[:2]
        if message.startswith(("invalid conversion", "C-style cast")):
            start = _after_cast(text, start)
        elif len(places) == 4 and _TYPE.findall(message)[0] == "double":
            start, end = places[2:]  # of two operands, the floatv4 is converted
        spans.add((start, end))
    edits = sorted(edit for start, end in spans for edit in ((start, _CONVERT), (end, ")")))
    cuts = [0, *(at for at, _ in edits)]
    pieces = (text[last:at] + added for last, (at, added) in zip(cuts, edits, strict=False))
    return "".join(pieces) + text[cuts[-1] :]


def _after_cast(text: str, start: int) -> int:
    depth = 0
    for bracket in re.compile(r"[()]").finditer(text, start):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            return bracket.end()
    return start
