"""Values that the format keeps as pickles. Only plain data is built from them."""

import argparse
import collections
import datetime
import io
import pathlib
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from waferlab.cosim.wse.cstorch.checkpoints.structure import Refused


class _NumpyType:
    """Stands in for a dtype, since a real one would take any state that a file gave it."""

    def __init__(self, code: str, *_flags: bool) -> None:
        self.dtype, self.used = np.dtype(code), False
        if self.dtype.kind not in "biufc":
            raise Refused(f"holds a numpy value of type {code}, which is not plain data")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _numpy_scalar(kind: _NumpyType, data: bytes) -> Any:
    kind.used = True
    return np.frombuffer(data, kind.dtype)[0]


_TYPES: tuple[type, ...] = (
    *(complex, frozenset, range, set, slice, argparse.Namespace, torch.Size, torch.device),
    *(collections.OrderedDict, collections.deque, pathlib.PosixPath, pathlib.PurePosixPath),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta, datetime.timezone),
    *(np.dtype(code).type for code in "?bhiqlBHIQLefdFD"),
)
_MAKERS: dict[str, Callable[..., Any]] = {
    **{f"{kind.__module__}.{kind.__name__}": kind for kind in _TYPES},
    # Python and numpy have moved these between their versions.
    **{f"{module}.PosixPath": pathlib.PosixPath for module in ("pathlib", "pathlib._local")},
    **{f"numpy.{core}.multiarray.scalar": _numpy_scalar for core in ("core", "_core")},
}


class _Reader(pickle.Unpickler):
    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self.numpy_types: list[_NumpyType] = []

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and isinstance(dtype := vars(torch).get(name), torch.dtype):
            return dtype
        makers = _MAKERS | {
            "numpy.dtype": self._numpy_type,
            "dill._dill._load_type": lambda kind: self.find_class("builtins", kind),
        }
        if (make := makers.get(f"{module}.{name}")) is None:
            raise Refused(f"holds a {module}.{name}, which is not plain data")
        # A class of its own, since a pickle can set attributes of whatever it has named.
        return type(name, (), {"__new__": lambda _, *arguments: make(*arguments)})

    def _numpy_type(self, *arguments: Any) -> _NumpyType:
        self.numpy_types.append(_NumpyType(*arguments))
        return self.numpy_types[-1]


class _Writer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value not in _TYPES:
            raise Refused(f"holds a {value.__module__}.{value.__name__}, which is not plain data")
        if isinstance(value, np.number | np.bool):  # numpy 1 could not read numpy 2's own pickle
            return type(value), (value.item(),)
        return NotImplemented


def loads(data: bytes) -> Any:
    reader = _Reader(data)
    value = reader.load()
    if not all(kind.used for kind in reader.numpy_types):
        raise Refused("holds a numpy.dtype, which is not plain data")
    if isinstance(value, type):
        raise Refused(f"is the class {value.__name__}, which is not plain data")
    return value


def dumps(value: Any) -> bytes:
    """Refuses what `loads` would."""
    data = io.BytesIO()
    try:
        _Writer(data, protocol=4).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError):
        raise Refused(f"is a {type(value).__name__}, which is not plain data") from None
    loads(data.getvalue())
    return data.getvalue()
