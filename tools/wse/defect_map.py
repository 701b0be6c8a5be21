"""Reading a list of dead tiles."""

import csv
import re
from pathlib import Path

from waferlab.firmware.errors import InputError
from waferlab.firmware.files import read_bytes

_NUMBER = re.compile(r"\d{1,9}(\.\d*)?(e[-+]?0?\d)?")  # numpy saves 3 as 3.000e+00


def _is_whole(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and float(cell).is_integer()


def read_defects(path: Path) -> list[tuple[int, int]]:
    """Each row is x and y, or has them in the columns that a header names, below any title."""
    try:
        text = read_bytes(path).decode("utf-8-sig").removeprefix("# ")  # as numpy starts a header
        delimiter = max(",;\t", key=text.count) if re.search("[,;\t]", text) else " "
        table = list(csv.reader(text.splitlines(), delimiter=delimiter, skipinitialspace=True))
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path} is not CSV in UTF-8") from None
    if not text.strip():
        raise InputError(f"{path} is empty; for a wafer with no defects, give just the header x,y")
    rows = {line: [cell.strip().lower() for cell in row] for line, row in enumerate(table, 1)}
    header = next((line for line, row in rows.items() if {"x", "y"} <= set(row)), 0)
    places = [rows[header].index(name) for name in "xy"] if header else [0, 1]
    defects = []
    for line, row in rows.items():
        if line > header and any(row):
            cells = [row[at] if at < len(row) else "" for at in places]
            if not all(map(_is_whole, cells)) or (not header and any(row[2:])):
                wanted = "x and y" if header else "just x and y, or a header that names them"
                raise InputError(
                    f"{path}:{line}: expected {wanted}, not {delimiter.join(row)[:60]!r}"
                )
            defects.append((int(float(cells[0])), int(float(cells[1]))))
    return defects
