"""A checkpoint's nesting. The file's attributes describe it as JSON, in the form of a PyTree.

`__spec__` has the containers. Each leaf is named by its path, as in `model.fc.weight`, and the
attribute `<name>.__metadata__` says what it is. An array or a pickle also has a dataset.
"""

import json
import zlib
from collections import OrderedDict, deque
from collections.abc import Callable, Mapping
from typing import Any

VENDOR_FORMAT = 0.5
VERSION = 1  # of what waferlab adds to it: checksums, dropout's seed, and the modules' versions
SIGNATURE = "__waferlab__"
CHECKSUM = "__waferlab_crc32__"
SEED = "__waferlab_seed__"
SPEC = "__spec__"
METADATA = ".__metadata__"

Path = tuple[str, ...]
Spec = dict[str, Any]

_MAPPINGS: dict[str, type] = {"builtins.dict": dict, "collections.OrderedDict": OrderedDict}
_SEQUENCES: dict[str, type] = {
    "builtins.list": list,
    "builtins.tuple": tuple,
    "builtins.set": set,
    "collections.deque": deque,
}


class Refused(Exception):
    """Why a file cannot be loaded or a value cannot be saved."""


def describe(value: Any, leaf: Callable[[str, Any], None], path: Path = ()) -> Spec:
    """The spec of `value`. Each of its leaves is given to `leaf`, with its name."""
    spec: Spec
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str | int | float | None):
                raise Refused(f"{'.'.join(path)} has the key {key!r}: use a string or a number")
        ordered = isinstance(value, OrderedDict)
        kind = "collections.OrderedDict" if ordered else "builtins.dict"
        spec, items = {"type": kind, "context": json.dumps(list(value))}, list(value.items())
        if ordered and hasattr(value, "_metadata"):
            spec["module_versions"] = value._metadata
    elif type(value) in (list, tuple, set):
        spec = {"type": f"builtins.{type(value).__name__}", "context": "null"}
        items = list(enumerate(value))
    else:
        leaf(".".join(path), value)
        return {"type": None, "context": None, "children_spec": []}
    children = [describe(child, leaf, (*path, str(key))) for key, child in items]
    return spec | {"children_spec": children}


def build(spec: Spec, leaf: Callable[[str], Any], path: Path = ()) -> Any:
    """The value that `spec` describes, with the leaves that `leaf` gives for their names."""
    kind, children = spec["type"], spec["children_spec"]
    if kind is None:
        return leaf(".".join(path))
    if kind not in _MAPPINGS | _SEQUENCES:
        raise Refused(f"{'.'.join(path)} is a {kind}, which is not plain data")
    keys = json.loads(spec["context"]) if kind in _MAPPINGS else range(len(children))
    values = [
        build(child, leaf, (*path, str(key))) for key, child in zip(keys, children, strict=True)
    ]
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](values)
    mapping = _MAPPINGS[kind](zip(keys, values, strict=True))
    if "module_versions" in spec:
        mapping._metadata = OrderedDict(spec["module_versions"])
    return mapping


def pack(spec: Spec) -> list[Any]:
    """The vendor's package has a sketch for people to read where this has None."""
    return [None, json.dumps([1, spec])]


def unpack(packed: list[Any]) -> Spec:
    spec: Spec = json.loads(packed[1])[1]
    return spec


def checksum(texts: Mapping[str, Any]) -> int:
    """Of the attributes that describe the contents."""
    described = [name for name in sorted(texts) if name in (SPEC, SEED) or name.endswith(METADATA)]
    return zlib.crc32(b"".join(name.encode() + texts[name] for name in described))
