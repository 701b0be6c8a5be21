"""Glue between Amaranth, its type stubs and the layouts in `firmware`."""

from typing import TYPE_CHECKING, Any

from amaranth.lib import data, wiring

from waferlab.firmware.layout import Layout

if TYPE_CHECKING:

    class Component(wiring.Component[Any]):
        """The stubs make Component generic, and cannot see members declared in a dictionary."""

        def __getattr__(self, name: str) -> Any: ...

else:
    Component = wiring.Component


def struct(layout: Layout) -> data.StructLayout:
    return data.StructLayout(
        {
            name: field if isinstance(field, int) else struct(field)
            for name, field in layout.fields.items()
        }
    )
