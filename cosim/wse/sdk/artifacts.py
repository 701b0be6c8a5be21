"""`SdkCompileArtifacts`, and the files that `SdkLayout.compile` puts beside its output folder."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from waferlab.cosim.run.messages import warn
from waferlab.firmware.csl import folder, formats
from waferlab.firmware.errors import InputError
from waferlab.firmware.outputs import may_replace, save_output

PORT_MAP, COLORS = "waferlab port map", "waferlab colors"
VERSION = 1  # of each


class SdkCompileArtifacts:
    """Scripts name the output folder, or the folder in which its prefix lies."""

    def __init__(self, artifacts_path: str | os.PathLike[str]) -> None:
        path = Path(artifacts_path)
        inside = sorted(each.parent for each in path.glob(f"*/{folder.MANIFEST}"))
        if inside and not (path / folder.MANIFEST).exists():
            if len(inside) > 1:
                raise InputError(f"{path} holds several programs: name one, such as {inside[0]}")
            path = inside[0]
        self.folder = path.absolute()

    def add_port_mapping(self, port_map: str | os.PathLike[str]) -> Self:
        """The folder has the ports already, so this only checks that the map is of those."""
        try:
            named = {
                str(bus["port_name"]) for bus in json.loads(Path(port_map).read_bytes())["buses"]
            }
        except (KeyError, RecursionError, TypeError, ValueError):
            raise InputError(f"{port_map} is not a port map") from None
        if unknown := named - {each.name for each in folder.load(self.folder).ports}:
            raise InputError(f"{port_map} has the port {min(unknown)}, which {self.folder} lacks")
        return self


def port_map_path(output: Path) -> Path:
    return output.parent / f"{output.name}_port_map.json"


def save_port_map(output: Path, ports: Iterable[folder.Port]) -> None:
    buses = [{"port_name": each.name, **each._asdict()} for each in ports]
    for bus in buses:
        del bus["name"]
    document = formats.header(PORT_MAP, VERSION, buses=buses)
    save_output(port_map_path(output), formats.as_json(document))


def save_colors(output: Path, colors: Mapping[str, int]) -> None:
    """Nobody asked for this file, so another of its name is no reason to fail."""
    if not may_replace(path := output.parent / "colors.json"):
        warn(f"{path} was not written by waferlab, so it is left as it is")
        return
    save_output(path, formats.as_json(formats.header(COLORS, VERSION, colors=colors)))
