"""All that a script has said of its layout: the regions, and what their ports are joined to."""

from pathlib import Path
from typing import NamedTuple

from waferlab.firmware.csl.sdklayout.parts import Color, expect
from waferlab.firmware.csl.sdklayout.region import CodeRegion, Colors, PortHandle, port_name
from waferlab.firmware.csl.source import Span
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.wse.arch import Arch


class PortStream(NamedTuple):
    """The host's end of a port. Its path passes `io_loc`."""

    port: PortHandle
    io_loc: PE | None


class PlaceStream(NamedTuple):
    """The host's end of a color that the script has routed on one PE."""

    is_input: bool
    pe: PE
    color: str


class Plan:
    def __init__(self, arch: Arch) -> None:
        self.arch, self.colors = arch, Colors(arch)
        self.regions: dict[str, CodeRegion] = {}
        self.connections: list[tuple[PortHandle, PortHandle]] = []
        self.streams: dict[str, PortStream | PlaceStream] = {}
        self.joined: set[PortHandle] = set()

    def add_region(
        self, source: Path, name: str, width: int, height: int, span: Span
    ) -> CodeRegion:
        if expect("a region's name", name, str) in self.regions:
            raise InputError(f"there is already a region named {name}")
        if not source.is_file():
            raise InputError(f"{source}, the code of {name}, is not a file")
        self.regions[name] = CodeRegion(self.colors, source, name, width, height, span)
        return self.regions[name]

    def own(self, region: CodeRegion) -> CodeRegion:
        if self.regions.get(region.name) is not region:
            raise InputError(f"{region} belongs to another layout")
        return region

    def connect(self, tx: PortHandle, rx: PortHandle) -> None:
        self._check("tx", tx, is_input=False)
        self._check("rx", rx, is_input=True)
        for what, sent, received in (
            ("data_size", tx.data_size, rx.data_size),
            ("number of PEs", len(tx.pes), len(rx.pes)),
        ):
            if sent != received:
                raise InputError(f"{tx} and {rx} differ in their {what}: {sent} and {received}")
        self.connections.append((tx, rx))
        self.joined |= {tx, rx}

    def stream_port(self, port: PortHandle, is_input: bool, io_loc: PE | None) -> str:
        self._check("port", port, is_input)
        if (count := len(port.pes)) > 1:
            raise InputError(
                f"a stream needs a port of one PE, and {port} has {count}: "
                "connect it to a region that passes all its data through one"
            )
        self.joined.add(port)
        name = port.name
        while name in self.streams:  # several regions may have a port of one global color
            name = f"{port.region.name}_{name}"
        self.streams[name] = PortStream(port, io_loc)
        return name

    def stream_place(self, pe: PE, color: Color, is_input: bool, prefix: str) -> str:
        color_name = self.colors.add(color)
        if (name := port_name(prefix, color_name)) in self.streams:
            raise InputError(f"there is already a stream named {name}: give this one a prefix")
        self.streams[name] = PlaceStream(is_input, pe, color_name)
        return name

    def _check(self, what: str, port: PortHandle, is_input: bool) -> None:
        self.own(expect(what, port, PortHandle).region)
        if port.is_input != is_input:
            raise InputError(f"{what} must be an {'input' if is_input else 'output'}, not {port}")
        if port in self.joined:
            raise InputError(f"{port} is already connected")
