"""Declarations that the GCC of Sunway's time only warned of, and that clang refuses."""

import re

FLAGS = "-Xclang", "-fno-diagnostics-use-presumed-location"  # so places are in the text itself
_UNTYPED = re.compile(r":(\d+):(\d+):\S* error: a parameter list without types")
_CALLED_EARLY = re.compile(
    r"error: conflicting types for '(\w+)'(?:\n(?!.*: (?:error|note): ).*)*"
    r"\n.*: note: previous implicit declaration"
)


def is_needed(errors: str) -> bool:
    return bool(_UNTYPED.search(errors) or _CALLED_EARLY.search(errors))


def repair(text: str, errors: str) -> str:
    """`errors` are what clang says of the preprocessed `text`, under FLAGS."""
    starts = [0, 0, *(each.end() for each in re.finditer("\n", text))]
    for line, column in _UNTYPED.findall(errors):  # `int f(a, b);` becomes `int f();`
        at = starts[int(line)] + int(column) - 1
        end = text.index(")", at)
        text = text[:at] + re.sub(r"\S", " ", text[at:end]) + text[end:]
    early = early_declarations(text, errors)
    return text.replace("\n", f"\n{early}\n", 1) if early else text  # line 1 names the file


def early_declarations(text: str, errors: str) -> str:
    """Those of the void functions that are called before they are declared."""
    names = dict.fromkeys(_CALLED_EARLY.findall(errors))
    found = (re.search(rf"\b((?:static\s+)?void\s+{name})\s*\(", text) for name in names)
    return "".join(f"{' '.join(each[1].split())}();" for each in found if each)
