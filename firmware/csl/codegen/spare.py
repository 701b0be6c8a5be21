"""Where the spare bytes after a program's arrays lie, so that a run can report writes to them."""

import re
import struct
from collections.abc import Mapping

from waferlab.firmware.csl.codegen.ir import Listing
from waferlab.firmware.image import Symbol
from waferlab.firmware.wse.labels import SPARE_BYTES, SPARE_NOTE

_SIZE = re.compile(r"^\t\.size\t(\S+), (\d+)$", re.MULTILINE)


def spare_note(assembly: str, labels: Mapping[str, Symbol], listing: Listing) -> dict[str, bytes]:
    """An array is a global to which LLVM has given more bytes than its type has."""
    starts = {
        labels[label].address + named.size
        for label, size in _SIZE.findall(assembly)
        for named in listing.names.get(label, ())[:1]
        if label in labels and named.size == int(size) - SPARE_BYTES
    }
    return {SPARE_NOTE: struct.pack(f"<{len(starts)}H", *sorted(starts))} if starts else {}
