"""Reading HDF5 without trusting the file. The library hangs or crashes on some damage."""

import io
import math
import os
import struct
from typing import Any

import h5py
import hdf5plugin
import psutil

from waferlab.cosim.wse.cstorch.checkpoints.structure import Refused

_HEAP = b"GCOL\x01"
_HEADER = struct.Struct("<H6xQ")  # of a heap, and of each object in it: a number and a size
_FILTERS = {
    hdf5plugin.LZ4.filter_id,  # the vendor's choice; importing hdf5plugin is what lets HDF5 read it
    h5py.h5z.FILTER_DEFLATE,
    h5py.h5z.FILTER_FLETCHER32,
    h5py.h5z.FILTER_LZF,
    h5py.h5z.FILTER_SHUFFLE,
}


class CheckedFile(io.BufferedReader):
    """Checks each heap of strings as HDF5 comes to it, since zeros there make it loop for ever."""

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        if os.pread(self.fileno(), len(_HEAP), start) == _HEAP:
            end, place = start + self._header(start)[1], start + _HEADER.size
            while place + _HEADER.size <= end:
                number, size = self._header(place)
                length = _HEADER.size + -(-size // 8) * 8 if number else size  # 0 is free space
                if not 0 < length <= end - place:
                    raise ValueError(f"the strings at byte {place} make no sense")
                place += length
        return super().readinto(buffer)

    def _header(self, place: int) -> tuple[int, ...]:
        return _HEADER.unpack(os.pread(self.fileno(), _HEADER.size, place))


def dataset_at(file: h5py.File, name: str) -> h5py.Dataset:
    found = file
    for part in filter(None, name.split("/")):
        if isinstance(found.get(part, getlink=True), h5py.ExternalLink | h5py.SoftLink):
            raise Refused("is a link, which waferlab does not follow")
        found = found[part]
    if found.external or found.is_virtual:
        raise Refused("is kept in another file, which waferlab does not open")
    return found


def attribute(owner: h5py.HLObject, name: str) -> Any:
    # One wrong bit turns a string's type into this one, and HDF5 crashes on reading it.
    if owner.attrs.get_id(name).get_type().get_class() == h5py.h5t.VLEN:
        raise ValueError(f"the attribute {name} has no proper type")
    return owner.attrs[name]


def elements(dataset: h5py.Dataset) -> Any:
    if dataset.dtype.kind not in "biufcS":
        raise Refused(f"is an array of {dataset.dtype}, which is not plain data")
    if unknown := set(dataset.filter_ids) - _FILTERS:
        raise Refused(f"is compressed by HDF5 filter {min(unknown)}, which waferlab does not read")
    check_size(dataset.nbytes)
    if dataset.chunks:  # HDF5 would give zeros for a part that is missing
        counts = (
            -(-size // part) for size, part in zip(dataset.shape, dataset.chunks, strict=True)
        )
        whole = dataset.id.get_num_chunks() == math.prod(counts)
    else:
        whole = dataset.id.get_storage_size() == dataset.nbytes
    if not whole:
        raise Refused("is damaged: some of its elements are missing")
    return dataset[...]


def check_size(size: int) -> None:
    if size > (free := psutil.virtual_memory().available):
        raise Refused(f"needs {size >> 20:,} MiB of memory, and {free >> 20:,} MiB are free")
