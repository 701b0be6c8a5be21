"""The text of a `#pragma acc`, taken apart into clauses."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.sunway.openacc.source import Source, closing

_COPIES = ("copy", "copyin", "copyout", "create")
# Each asks for its arrays to be in the LDM. The subscripts decide what moves, and which way.
DATA = {
    *(prefix + name for prefix in ("", "p", "present_or_") for name in _COPIES),
    *(name + way for name in ("pack", "swap") for way in ("", "in", "out")),
    *("present", "cache", "entire"),
}
PRIVATE = {"private", "local", "firstprivate"}
OPERATORS = ("+", "-", "*", "max", "min", "&", "|", "^", "&&", "||")

_ANNOTATIONS = {"readonly", "dimension", "entire", "tilemask", "slice", "co_compute"}
_OF_VARIABLES = DATA | PRIVATE | {"readonly", "dimension", "reduction", "deviceptr"}
_NEED_ARGUMENTS = _OF_VARIABLES | {"annotate", "tile", "collapse", "if", "num_gangs"}
_ON_DATA = DATA - {"entire"} | {"annotate", "if", "deviceptr", "async", "wait"}
_ON_PARALLEL = _ON_DATA | PRIVATE | {"reduction", "default"}
_ON_PARALLEL |= {"num_gangs", "num_workers", "vector_length"}
_ON_LOOP = DATA - {"entire"} | PRIVATE | {"annotate", "reduction", "tile", "collapse"}
_ON_LOOP |= {"gang", "worker", "vector", "seq", "auto", "independent"}
_CLAUSES = {
    "parallel loop": _ON_PARALLEL | _ON_LOOP,
    "kernels loop": _ON_PARALLEL | _ON_LOOP,
    "parallel": _ON_PARALLEL,
    "loop": _ON_LOOP,
    "data": _ON_DATA,
    "cache": {"cache"},
    "atomic": {"read", "write", "update", "capture"},
    "routine": {"routine", "worker", "vector", "seq", "nohost"},
    # There is one memory, and a region has ended when the MPE goes on, so the rest do nothing.
    "enter data": _ON_DATA,
    "exit data": _ON_DATA | {"delete", "finalize"},
    "declare": _ON_DATA | {"device_resident", "link"},
    "update": {"host", "self", "device", "if", "if_present", "async", "wait"},
    "host_data": {"use_device"},
    "wait": {"wait", "async"},
}
_KERNELS = "swacc does not look for parallel loops itself; put `parallel loop` before each one"
_WORD = re.compile(r"[\s,;]*([A-Za-z_]\w*)\s*=?\s*")
_ITEM = re.compile(r"([A-Za-z_]\w*)\s*((?:[\[(.]|->).*)?", re.DOTALL)


@dataclass(frozen=True)
class Item:
    """A variable in a clause. A section gives C for its first index and its length."""

    name: str
    section: tuple[str, str] | None
    offset: int
    is_member: bool  # as in `grid->cells[0:n]`, of which `name` is the start


@dataclass
class Clause:
    name: str
    offset: int
    argument: str = ""  # of a reduction, the operator
    items: list[Item] = field(default_factory=list)


@dataclass(eq=False)
class Directive:
    name: str
    begin: int
    end: int
    clauses: list[Clause]

    def find(self, name: str) -> Clause | None:
        return next((clause for clause in self.clauses if clause.name == name), None)

    @property
    def is_region(self) -> bool:
        return self.name.startswith(("parallel", "kernels"))

    @property
    def is_loop(self) -> bool:
        return self.name.endswith("loop")


def split(text: str) -> list[str]:
    """At the commas that are outside brackets."""
    pieces, depth = [""], 0
    for letter in text:
        depth += (letter in "([") - (letter in ")]")
        if letter == "," and not depth:
            pieces.append("")
        else:
            pieces[-1] += letter
    return [piece.strip() for piece in pieces]


def parse(source: Source, span: tuple[int, int], text: str, macros: Mapping[str, str]) -> Directive:
    return _Parser(source, span, macros).directive(text.strip())


class _Parser:
    def __init__(self, source: Source, span: tuple[int, int], macros: Mapping[str, str]) -> None:
        self.source, self.macros = source, macros
        self.begin, self.end = span
        self.at = self.begin

    def directive(self, text: str) -> Directive:
        words = re.findall(r"\w+", text.lower())[:2] or [""]
        name = " ".join(words) if " ".join(words) in _CLAUSES else words[0]
        offset = self._locate(words[0])
        if name not in _CLAUSES:
            unknown = f"swacc knows no directive '{name}'{suggestion(name, _CLAUSES)}"
            raise self.source.error(offset, _KERNELS if name == "kernels" else unknown)
        rest = text.split(maxsplit=name.count(" "))[-1][len(name.split()[-1]) :]
        if name in _CLAUSES[name] and rest.lstrip().startswith("("):
            rest = name + rest
        clauses = list(self._clauses(rest, _CLAUSES[name], f"clause of '{name}'"))
        directive = Directive(name, self.begin, self.end, clauses)
        if name == "kernels loop" and not directive.find("independent"):
            raise self.source.error(offset, _KERNELS)
        return directive

    def _locate(self, word: str) -> int:
        """Where the next such word is in the source, as the preprocessor has moved it."""
        pattern = re.compile(rf"\b{re.escape(word)}\b", re.IGNORECASE)
        if found := pattern.search(self.source.text, self.at, self.end):
            self.at = found.start()
        return self.at

    def _clauses(self, text: str, allowed: set[str], what: str) -> Iterator[Clause]:
        while text.strip(" \t,;"):
            if not (word := _WORD.match(text)):
                raise self.source.error(self.at, f"expected a name at '{text.strip()}'")
            name, text, argument = word[1].lower(), text[word.end() :], ""
            offset = self._locate(name)
            if name not in allowed:
                cause = f"swacc knows no {what} called '{name}'{suggestion(name, allowed)}"
                raise self.source.error(offset, cause)
            if text.startswith("("):
                if (end := closing(text, 0)) < 0:
                    raise self.source.error(offset, f"'{name}' has no closing parenthesis")
                argument, text = text[1 : end - 1].strip(), text[end:]
            if name in _NEED_ARGUMENTS and not argument:
                raise self.source.error(offset, f"'{name}' needs arguments, as in {name}(...)")
            if name == "annotate":
                yield from self._clauses(argument, _ANNOTATIONS, "annotation")
            else:
                yield self._clause(Clause(name, offset, argument))

    def _clause(self, clause: Clause) -> Clause:
        listed = clause.argument
        if clause.name == "reduction":
            operator, _, listed = listed.partition(":")
            clause.argument = operator.strip().lower()
            if clause.argument not in OPERATORS:
                cause = f"write reduction(OPERATOR:NAME), with one of {' '.join(OPERATORS)}"
                raise self.source.error(clause.offset, cause)
        elif clause.name == "collapse":
            clause.argument = self._expanded(listed).strip("() ")
            if not re.fullmatch(r"[1-9]\d{0,3}", clause.argument):
                raise self.source.error(clause.offset, "collapse takes a number of loops, from 1")
        if clause.name in _OF_VARIABLES:
            pieces = split(re.sub(r"^readonly\s*:", "", listed))
            clause.items = [
                self._item(clause.name, each)
                for piece in pieces
                for each in split(self._expanded(piece))
            ]
        return clause

    def _expanded(self, text: str) -> str:
        """With its first word replaced, for as long as that is a macro."""
        seen: set[str] = set()
        while (word := re.match(r"\w+", text)) and word[0] in self.macros.keys() - seen:
            seen.add(word[0])
            text = self.macros[word[0]] + text[word.end() :]
        return text

    def _item(self, clause: str, text: str) -> Item:
        if clause == "cache":
            text = re.sub(r":\s*\w+$", "", text)  # the length of a line of a software cache
        if not (found := _ITEM.fullmatch(text)):
            raise self.source.error(self.at, f"expected a variable in '{clause}', not '{text}'")
        name, rest, section = found[1], found[2] or "", None
        if rest.startswith(("[", "(")):
            inside = rest[1 : closing(rest, 0) - 1]
            first, colon, length = (piece.strip() for piece in inside.partition(":"))
            if clause == "dimension" and first and not colon and len(split(inside)) == 1:
                section = "0", first
            elif rest[0] == "[" and length and "?" not in first:
                section = first or "0", length
        return Item(name, section, self._locate(name), rest.startswith((".", "->")) and "[" in rest)
