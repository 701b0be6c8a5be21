"""What a layout exports: the names, their IDs, and the PEs that have them."""

from collections.abc import Sequence

import numpy as np

from waferlab.cosim.wse.host.addresses import having
from waferlab.firmware.csl.compiled import ExportedName
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, Where, describe
from waferlab.firmware.wse.labels import EXPORT
from waferlab.firmware.wse.program import Program


class Exports:
    """An export's ID is its place among the layout's `@export_name`s."""

    def __init__(self, program: Program, exports: Sequence[ExportedName]) -> None:
        self._program, self._exports = program, exports
        self.ids = {each.name: number for number, each in enumerate(exports)}

    def lacks(self, name: str) -> str:
        return f"the layout exports nothing named {name}{suggestion(name, self.ids)}"

    def find(self, key: object, *, function: bool) -> ExportedName:
        """By name or by ID."""
        if isinstance(key, str):
            if key not in self.ids:
                raise InputError(self.lacks(key))
            key = self.ids[key]
        if not (isinstance(key, int | np.integer) and 0 <= key < len(self._exports)):
            raise InputError(f"{key!r} is not the ID of an export: get one with get_id")
        export = self._exports[int(key)]
        if function != (export.parameters is not None):
            wanted = "a function" if function else "data"
            raise InputError(f"{export.name} is not {wanted}: it is exported as {export.type}")
        return export

    def holders(self, export: ExportedName, where: Where = None) -> Mask:
        """The PEs that export it, which must include all of `where`."""
        present = having(self._program, EXPORT + export.name)
        if where is None and not present.any():
            raise InputError(f"no PE has an @export_symbol for {export.name}")
        if where is not None and (absent := self._program.select(where) & ~present).any():
            raise InputError(f"there is no @export_symbol for {export.name} on {describe(absent)}")
        return present
