"""Saving a checkpoint."""

import io
import json
import os
import zlib
from pathlib import Path
from typing import Any

import h5py
import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

from waferlab.cosim.wse.cstorch.checkpoints import pickles, structure
from waferlab.cosim.wse.cstorch.checkpoints.structure import METADATA, SPEC, Refused
from waferlab.cosim.wse.cstorch.stepping import is_tracing, seeds
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import write_atomically
from waferlab.firmware.outputs import check_outputs

Facts = dict[str, Any]  # about one leaf


def save(state_dict: Any, ckpt_path: str | os.PathLike[str]) -> None:
    """Write a checkpoint, all or nothing. It may replace only one that waferlab wrote."""
    path, image = Path(ckpt_path), io.BytesIO()
    try:
        if is_tracing():
            raise Refused("a traced step has no values, so call save in a checkpoint_closure")
        # This version of HDF5 has checksums on its own records, and no limit on an attribute.
        with h5py.File(image, "w", libver=("v110", "v110")) as file:
            _Writer(file).write(state_dict)
        path.parent.mkdir(parents=True, exist_ok=True)
        check_outputs([path], recognised=_is_ours)
        write_atomically(path, image.getvalue())
    except Refused as refusal:
        raise InputError(f"cannot save {path}: {refusal}") from None
    except RecursionError:
        raise InputError(f"cannot save {path}: the state contains itself") from None
    except OSError as error:
        raise InputError(f"cannot save {path}: {error.strerror}") from None


def _is_ours(contents: bytes) -> bool:
    try:
        with h5py.File(io.BytesIO(contents)) as file:
            return structure.SIGNATURE in file.attrs
    except (OSError, KeyError, RuntimeError):
        return False


class _Writer:
    def __init__(self, file: h5py.File) -> None:
        self._file = file
        self._texts: dict[str, bytes] = {}
        self._first_names: dict[object, str] = {}  # of each tensor's elements

    def write(self, state: Any) -> None:
        spec = structure.describe(state, self._leaf)
        self._texts[SPEC] = json.dumps(structure.pack(spec)).encode()
        self._texts[structure.SEED] = json.dumps(seeds.state).encode()
        attributes = self._file.attrs
        attributes.update({name: np.bytes_(text) for name, text in self._texts.items()})
        attributes[structure.SIGNATURE] = structure.VERSION
        attributes[structure.CHECKSUM] = structure.checksum(self._texts)
        attributes.update({"__version__": structure.VENDOR_FORMAT, "__SUCCESS__": True})

    def _leaf(self, name: str, value: Any) -> None:
        if name + METADATA in self._texts:
            raise Refused(f"two values would both be stored as {name}: rename one of their keys")
        if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in name):
            raise Refused(f"HDF5 cannot store the name {name!r}")
        try:
            facts = self._store(name, value)
        except Refused as refusal:
            raise Refused(f"{name or 'the state'} {refusal}") from None
        spec = structure.pack(structure.describe({name: None}, lambda *_: None))
        entry = {SPEC: spec, "__objects__": [name], name + METADATA: facts}
        self._texts[name + METADATA] = json.dumps(entry).encode()

    def _store(self, name: str, value: Any) -> Facts:
        match value:
            case None:
                return {"__TYPE__": "NoneSerializer", "__NONE__": True}
            case np.bool():  # numpy 1 has another name for it
                return self._store(name, bool(value))
            case int() | float():
                return {"__TYPE__": "ScalarSerializer", "__NONE__": True, "scalar_value": value}
            case str():
                return {"__TYPE__": "StringSerializer", "__NONE__": True, "string_value": value}
            case torch.Tensor():
                return self._tensor(name, value)
            case np.ndarray() if not isinstance(value, np.ma.MaskedArray):
                half = bool(value.dtype == ml_dtypes.bfloat16)
                stored = self._array(name, value.view(np.int16) if half else value)
                return {"__TYPE__": "NumpyArraySerializer", "is_bfloat16": half} | stored
        data = pickles.dumps(value)
        dataset, facts = self._dataset(name, h5py.Empty("f"), data)
        dataset.attrs["__BYTES__"] = np.void(data)
        return {"__TYPE__": "ObjectSerializer", "__BYTES__": True} | facts

    def _tensor(self, name: str, tensor: torch.Tensor) -> Facts:
        try:
            values = tensor.detach().resolve_neg()
            bits = values.view(torch.int16) if values.dtype == torch.bfloat16 else values
            array = bits.numpy(force=True)
        except (TypeError, RuntimeError):
            kind = f"{tensor.dtype}, {tensor.layout}, on {tensor.device}"
            raise Refused(f"is a tensor that the format cannot hold ({kind})") from None
        if not (tensor.is_conj() or tensor.is_neg()):
            elements = tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
            if (first := self._first_names.setdefault(elements, name)) != name:
                return {"__TYPE__": "LinkedObject", "__NONE__": True, "key": first}
        facts = {"shapes": [array.shape], "dtypes": [str(tensor.dtype)], "__TORCH__": True}
        return {"__TYPE__": "TorchTensorSerializer"} | facts | self._array(name, array)

    def _array(self, name: str, array: NDArray[Any]) -> Facts:
        if array.dtype.kind not in "biufcS":
            raise Refused(f"is an array of {array.dtype}, which the format cannot hold")
        dataset, facts = self._dataset(name, array, array.tobytes())
        dataset.attrs["__NUMPY__"] = True
        return {"__NUMPY__": True} | facts

    def _dataset(self, name: str, contents: Any, data: bytes) -> tuple[h5py.Dataset, Facts]:
        facts: Facts = {"crc32": zlib.crc32(data)}
        if not name.strip(".") or "/" in name or "%" in name:  # HDF5 would read it as a path
            name = facts["key"] = "%" + name.replace("%", "%25").replace("/", "%2F")
        return self._file.create_dataset(name, data=contents), facts
