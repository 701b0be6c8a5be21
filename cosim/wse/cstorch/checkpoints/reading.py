"""Loading a checkpoint. It runs no code from the file, and opens no other file that it names."""

import json
import math
import os
import pickle
import re
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import ml_dtypes
import torch

from waferlab.cosim.wse.cstorch.checkpoints import guards, pickles, structure
from waferlab.cosim.wse.cstorch.checkpoints.structure import METADATA, SPEC, Refused
from waferlab.cosim.wse.cstorch.stepping import seeds
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import check_version

_HDF5, _ZIP = b"\x89HDF\r\n\x1a\n", b"PK\x03\x04"


class MissingCheckpoint(InputError, FileNotFoundError):
    """Scripts catch FileNotFoundError to tell a first run from a resumed one."""


def load(ckpt_path: str | os.PathLike[str], map_location: object = None, **_options: Any) -> Any:
    """The whole of a checkpoint, in memory. MemoryX is the host's memory, so nothing is mapped."""
    path = Path(ckpt_path)
    try:
        stream = guards.CheckedFile(path.open("rb", buffering=0))
    except OSError as error:
        kind = MissingCheckpoint if isinstance(error, FileNotFoundError) else InputError
        raise kind(f"cannot read {path}: {error.strerror}") from None
    with stream:
        try:
            return _read(path, stream)
        except Refused as refusal:
            raise InputError(f"cannot load {path}: {refusal}") from None
        except InputError:
            raise
        except Exception as error:  # HDF5, JSON and pickle fail in every way on a damaged file
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise InputError(f"cannot load {path}: it is damaged or cut short ({cause})") from None


def _read(path: Path, stream: BinaryIO) -> Any:
    start = stream.read(len(_HDF5))
    stream.seek(0)
    if start.startswith(_ZIP):
        return _read_pytorch(stream)
    if start != _HDF5:
        raise Refused("it was written by neither cstorch.save nor torch.save")
    with h5py.File(stream) as file:
        attributes = {name: guards.attribute(file, name) for name in file.attrs}
        if "__version__" not in attributes:
            raise Refused("it is an HDF5 file, but no checkpoint")
        check_version(path, int(attributes.get(structure.SIGNATURE, 0)), structure.VERSION)
        if (version := float(attributes["__version__"])) != structure.VENDOR_FORMAT:
            older = version < structure.VENDOR_FORMAT
            raise Refused(
                f"it has checkpoint format {version}, and waferlab reads {structure.VENDOR_FORMAT}"
                f": {'save it again with cerebras-pytorch 2.10' if older else 'upgrade waferlab'}"
            )
        if not attributes.get("__SUCCESS__"):
            raise Refused("whatever wrote it did not finish")
        ours = structure.SIGNATURE in attributes
        if ours and attributes[structure.CHECKSUM] != structure.checksum(attributes):
            raise Refused("it is damaged: its description does not match its checksum")
        spec = structure.unpack(json.loads(attributes[SPEC]))
        state = structure.build(spec, _Reader(file, attributes).leaf)
    if ours and (seed := json.loads(attributes[structure.SEED])) is not None:
        seeds.state = int(seed)
    return state


def _read_pytorch(stream: BinaryIO) -> Any:
    try:
        return torch.load(stream, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        raise Refused(
            f"it holds {named[1] if named else 'code'}, which is not plain data"
        ) from None


class _Reader:
    def __init__(self, file: h5py.File, texts: dict[str, Any]) -> None:
        self._file, self._texts = file, texts
        self._leaves: dict[str, Any] = {}

    def leaf(self, name: str) -> Any:
        if name in self._leaves:
            raise Refused(f"two of its values were stored as {name}, so one of them is lost")
        entry = json.loads(self._texts[name + METADATA])
        try:
            # Besides the value's own facts there may be those of classes that had wrapped it.
            every = [entry[key] for key in entry if key.endswith(METADATA)]
            for facts in every:
                if facts["__TYPE__"] == "DeferredGraphTensor":
                    raise Refused("is a program that makes a tensor, which waferlab does not run")
            (stored,) = entry["__objects__"]
            self._leaves[name] = self._value(stored, entry[stored + METADATA])
        except Refused as refusal:
            raise Refused(f"{name or 'the state'} {refusal}") from None
        return self._leaves[name]

    def _value(self, name: str, facts: dict[str, Any]) -> Any:
        match facts:
            case {"__TYPE__": "NoneSerializer"}:
                return None
            case {"scalar_value": value} | {"string_value": value}:
                return value
            case {"__TYPE__": "LinkedObject"}:
                return self._leaves[facts["key"]]
            case {"__TYPE__": "ObjectSerializer"}:
                return pickles.loads(self._contents(name, facts).tobytes())
            case {"__TYPE__": "NumpyArraySerializer"}:
                array = self._contents(name, facts)
                return array.view(ml_dtypes.bfloat16) if facts.get("is_bfloat16") else array
            case {"__TYPE__": "TorchTensorSerializer", "__NUMPY__": True}:
                tensor, dtype = torch.from_numpy(self._contents(name, facts)), facts["dtypes"][0]
                tensor = tensor.view(torch.bfloat16) if dtype == "torch.bfloat16" else tensor
                if [str(tensor.dtype), list(tensor.shape)] != [dtype, facts["shapes"][0]]:
                    raise Refused("is damaged: it does not have the type and shape described")
                return tensor
            case {"__TYPE__": "DeferredFullTensor", "shape": shape, "dtype": dtype}:
                kind = vars(torch)[dtype.removeprefix("torch.")]
                guards.check_size(math.prod(shape) * kind.itemsize)
                return torch.full(shape, facts["fill_value"] or 0, dtype=kind)
            case {"path": other} | {"filepath": other}:
                raise Refused(f"is kept in another file, {other}, which waferlab does not open")
        raise Refused(f"is stored as a {facts['__TYPE__']} that waferlab cannot read")

    def _contents(self, name: str, facts: dict[str, Any]) -> Any:
        dataset = guards.dataset_at(self._file, facts.get("key", name))
        contents = (
            guards.attribute(dataset, "__BYTES__")
            if "__BYTES__" in facts
            else guards.elements(dataset)
        )
        if "crc32" in facts and facts["crc32"] != zlib.crc32(contents.tobytes()):
            raise Refused("is damaged: it does not match its checksum")
        return contents
