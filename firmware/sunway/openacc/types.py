"""C types, which clang's tree gives as text."""

import enum
import re
from dataclasses import dataclass

_INTEGER = r"(?:(?:signed|unsigned|char|short|int|long|_Bool|bool|__int128)\b ?)+|enum \w+"
_NUMBER = re.compile(rf"{_INTEGER}|(?:_Complex )?(?:float|double|long double)")
_QUALIFIER = re.compile(r"\b(?:const|volatile|restrict|__restrict)\b ?")
_UNNAMED = re.compile(
    r"(?:struct |union |enum )?\((?:unnamed|anonymous)[^()]* at .*?:(\d+):(\d+)\)"
)
_ARRAY = re.compile(r"([^][()]*?) ?(\(\*[\w ]*\))?((?:\[(?:[^][]|\[[^][]*\])*\])+)")
_EXTENT = re.compile(r"\[((?:[^][]|\[[^][]*\])*)\]")


class Kind(enum.Enum):
    NUMBER = enum.auto()
    POINTER = enum.auto()
    ARRAY = enum.auto()
    OTHER = enum.auto()  # such as a struct or a vector


@dataclass(frozen=True)
class Shape:
    """`double (*)[n][3]` is a pointer, with the element `double` and the extents `n` and `3`."""

    kind: Kind
    element: str
    extents: tuple[str, ...] = ()

    @property
    def row(self) -> tuple[str, ...]:
        """The extents of what one subscript gives."""
        return self.extents[self.kind is Kind.ARRAY :]


def shape(type_: str) -> Shape:
    if found := _ARRAY.fullmatch(type_):
        kind = Kind.POINTER if found[2] else Kind.ARRAY
        return Shape(kind, found[1], tuple(_EXTENT.findall(found[3])))
    if found := re.fullmatch(r"([^()]*?) ?\*[\w ]*", type_):
        return Shape(Kind.POINTER, found[1])
    return Shape(Kind.NUMBER if _NUMBER.fullmatch(bare(type_)) else Kind.OTHER, type_)


def bare(type_: str) -> str:
    return _QUALIFIER.sub("", type_).strip()


def is_integer(type_: str) -> bool:
    return bool(re.fullmatch(_INTEGER, bare(type_)))


def holds_an_index(type_: str) -> bool:
    """Whether a subscript survives conversion to that type."""
    return is_integer(type_) and not re.search("char|short|ool", type_)


def is_constant(type_: str) -> bool:
    """Whether the object itself, or each element of an array, is `const`."""
    return bool(re.search(r"\bconst\b", type_.rpartition("*")[2]))


def is_variably_modified(type_: str) -> bool:
    return any(extent and not extent.isdigit() for extent in _EXTENT.findall(type_))


def names_in(type_: str) -> list[str]:
    """The variables that a type may depend on, as `double[n]` does."""
    inside = _EXTENT.findall(type_) + re.findall(r"typeof ?(.*)", type_)
    return re.findall(r"(?<![\w.>])[A-Za-z_]\w*", " ".join(inside))


def made_up_name(line: int | str, column: int | str) -> str:
    return f"swacc_type_{line}_{column}"


def is_made_up(type_: str) -> bool:
    return bool(re.search(made_up_name(r"\d+", r"\d+"), type_))


def nameable(type_: str) -> str:
    """A struct without a name gets that of the typedef which the slave file makes for it."""
    return _UNNAMED.sub(lambda found: made_up_name(found[1], found[2]), type_)


def declare(type_: str, declarator: str) -> str:
    if (found := _ARRAY.fullmatch(type_)) and not found[2]:
        inner = f"({declarator})" if declarator.startswith("*") else declarator
        return declare(found[1], inner + found[3])
    if "(" in type_ or "[" in type_:
        return f"__typeof__({type_}) {declarator}"
    return f"{type_}{'' if type_.endswith('*') else ' '}{declarator}"


def declare_pointer(element: str, extents: list[str], name: str) -> str:
    """A pointer to the rows of an array, which takes the same subscripts as the array."""
    rows = "".join(f"[{extent}]" for extent in extents)
    return declare(element, f"(*{name}){rows}" if rows else f"*{name}")
