"""The file that holds a Program: a ZIP archive, laid out as docs/reference/program.md says."""

import dataclasses
import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import MAX_MESH_SIDE
from waferlab.firmware.image import Image, SourceLine, Symbol
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import ROUTES, register_map

FORMAT = "waferlab program"
VERSION = 3
UNSET = -1  # in a setting, for the PEs that it leaves to their images
MANIFEST = "waferlab.json"  # the first member, so that even a cut-off file can be recognised
_FIRST_NAME_OFFSET = 30  # in any ZIP archive


class Patch(NamedTuple):
    """Bytes of some PEs' own, which are loaded over their images'."""

    pes: NDArray[np.int32]  # y * width + x, rising
    address: int
    data: NDArray[np.uint8]  # a row for each of `pes`


class Contents(NamedTuple):
    arch: Arch
    images: list[Image]
    image_index: NDArray[np.int32]
    settings: dict[int, NDArray[np.int32]]  # by register address
    streams_in: NDArray[np.uint32]
    streams_out: NDArray[np.uint32]
    patches: list[Patch]


def encode(contents: Contents) -> bytes:
    """The same contents always give the same bytes."""
    height, width = contents.image_index.shape
    settings = dict(sorted(contents.settings.items()))
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "width": width,
        "height": height,
        "arch": dataclasses.asdict(contents.arch),
        "images": [_describe_image(image) for image in contents.images],
        "settings": list(settings),
        "patches": [[each.address, *each.data.shape] for each in contents.patches],
    }
    members = {
        MANIFEST: json.dumps(manifest, sort_keys=True).encode(),
        "image_index": contents.image_index.astype("<i4").tobytes(),
        "streams_in": contents.streams_in.astype("<u4").tobytes(),
        "streams_out": contents.streams_out.astype("<u4").tobytes(),
        **{f"settings/{at}": values.astype("<i4").tobytes() for at, values in settings.items()},
        **{f"images/{index}": image.data for index, image in enumerate(contents.images)},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            # A bare ZipInfo carries a fixed date.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        for index, (pes, _, rows) in enumerate(contents.patches):
            data = pes.astype("<i4").tobytes() + rows.tobytes()
            archive.writestr(zipfile.ZipInfo(f"patches/{index}"), data, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def _describe_image(image: Image) -> dict[str, Any]:
    return {
        "size": image.size,
        "code_end": image.code_end,
        "symbols": {name: [each.address, each.size] for name, each in image.symbols.items()},
        "lines": [[pc, at.file, at.line, at.text] for pc, at in sorted(image.lines.items())],
        "notes": {name: data.hex() for name, data in image.notes.items()},
    }


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        start = file.read(_FIRST_NAME_OFFSET + len(MANIFEST))
        if not start:
            raise InputError(f"{path} is empty")
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(MANIFEST))
                _require(manifest["format"] == FORMAT)
                if manifest["version"] <= VERSION:
                    return _decode(archive, manifest)
        except _DAMAGE:
            name = start[_FIRST_NAME_OFFSET:]
            ours = start.startswith(b"PK") and MANIFEST.encode().startswith(name)
            problem = "is cut off or damaged" if ours else "is not a waferlab program file"
            raise InputError(f"{path} {problem}") from None
    raise InputError(
        f"{path} has format version {manifest['version']}, and this waferlab reads up to "
        f"version {VERSION}: upgrade waferlab"
    )


# zipfile reports a bad header in many ways, among them an unknown method and a wild seek.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(AttributeError, KeyError, TypeError, ValueError),
)


def _require(holds: bool | np.bool_) -> None:
    if not holds:
        raise ValueError


def _decode(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> Contents:
    shape = manifest["height"], manifest["width"]
    _require(all(1 <= side <= MAX_MESH_SIDE for side in shape))
    arch = Arch(**manifest["arch"])  # the fields that version 1 lacks are those of wse2

    def array(name: str, dtype: str, lowest: int, limit: int) -> NDArray[Any]:
        _require(archive.getinfo(name).file_size == shape[0] * shape[1] * np.dtype(dtype).itemsize)
        values = np.frombuffer(archive.read(name), f"<{dtype}").reshape(shape)
        _require(lowest <= values.min() and values.max() < limit)
        return values.astype(dtype)

    def image(name: str, entry: dict[str, Any]) -> Image:
        _require(archive.getinfo(name).file_size <= entry["size"] <= arch.sram_bytes)
        _require(0 <= entry["code_end"] <= entry["size"])
        return Image(
            archive.read(name),
            entry["size"],
            entry["code_end"],
            {name: Symbol(*map(int, place)) for name, place in entry["symbols"].items()},
            {pc: SourceLine(*line) for pc, *line in entry["lines"]},
            {name: bytes.fromhex(data) for name, data in entry["notes"].items()},
        )

    def patch(name: str, address: int, count: int, length: int) -> Patch:
        _require(0 <= address < address + length <= arch.sram_bytes and type(address) is int)
        _require(0 < count <= shape[0] * shape[1])
        _require(archive.getinfo(name).file_size == count * (4 + length))
        data = archive.read(name)
        pes = np.frombuffer(data, "<i4", count).astype(np.int32)
        _require((np.diff(pes, prepend=-1, append=shape[0] * shape[1]) > 0).all())
        return Patch(pes, address, np.frombuffer(data, np.uint8, -1, 4 * count).reshape(count, -1))

    patches = manifest["patches"] if manifest["version"] > 2 else []
    images = [image(f"images/{index}", entry) for index, entry in enumerate(manifest["images"])]
    if manifest["version"] == 1:  # it set only routes, with 0 for unset
        colors = manifest["routed_colors"]
        _require(all(color in range(arch.program_colors) for color in colors))
        routes = {ROUTES.at(c): array(f"routes/{c}", "u2", 0, 1 << 16) for c in colors}
        settings = {at: np.where(w, w.astype(np.int32), UNSET) for at, w in routes.items()}
    else:
        _require(register_map(arch).keys() >= set(addresses := manifest["settings"]))
        settings = {at: array(f"settings/{at}", "i4", UNSET, 1 << 16) for at in addresses}
    return Contents(
        arch,
        images,
        array("image_index", "i4", -1, len(images)),
        settings,
        array("streams_in", "u4", 0, 1 << arch.program_colors),
        array("streams_out", "u4", 0, 1 << arch.program_colors),
        [patch(f"patches/{index}", *entry) for index, entry in enumerate(patches)],
    )
