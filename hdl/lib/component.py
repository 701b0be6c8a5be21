"""Glue between Amaranth, its type stubs and the layouts in `firmware`."""

from typing import TYPE_CHECKING, Any, Generic, TypeVar

from amaranth.lib import data, wiring

from waferlab.firmware.layout import Layout

_Signature = TypeVar("_Signature")


class Interface(Generic[_Signature]):
    """For annotations: a port with that signature, from either side, whose members mypy checks."""

    if TYPE_CHECKING:
        signature: Any

        def __getattr__(self, name: str) -> Any: ...


if TYPE_CHECKING:

    class Component(wiring.Component[Any]):
        """The stubs make Component generic. .typing/port_plugin.py checks each port's name."""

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
