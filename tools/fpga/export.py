"""`waferlab export`."""

import dataclasses
import inspect
import json
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click

from waferlab.firmware.errors import InputError
from waferlab.firmware.outputs import save_outputs
from waferlab.firmware.presets import Preset
from waferlab.tools import options
from waferlab.tools.fpga import outputs
from waferlab.tools.machines import (
    PRESETS,
    machine_of,
)

MOST_PES = 4096
_HERE = Path(__file__).parent
# Those of SystemVerilog that could be a block's name, and so not its module's.
_KEYWORDS = {"buf", "cell", "checker", "config", "context", "event", "interface", "join"}
_KEYWORDS |= {"library", "local", "priority", "program", "sequence", "table", "wait"}


@click.command()
@options.mesh_option("1x1")
@options.arch_option(PRESETS)
@click.option(
    "--block", metavar="NAME", help="Just one block of the tile, such as router or tensor.dsrs."
)
@outputs.folder_option()
def export(mesh: tuple[int, int], arch: Preset, block: str | None, folder: Path) -> None:
    """Write a mesh as Verilog, with a FuseSoC core file and a page on its ports."""
    if mesh[0] * mesh[1] > MOST_PES:
        raise InputError(
            f"at most {MOST_PES:,} PEs can be exported; join larger meshes by their edges"
        )
    import jinja2
    import yaml

    from waferlab.cosim.rtl import export_verilog

    machine = machine_of(arch)
    component = _block(machine.tile(arch), block.lower()) if block else machine.mesh(arch, mesh)
    outputs.prepare(folder, ["README.md", "lint.vlt"])
    name = block.lower().replace(".", "_") if block else "mesh"
    name += "_block" * (name in _KEYWORDS)
    design = export_verilog(component, name, asserts=False)
    modules = design.modules()[::-1]
    files = {f"{module.name}.v": module.verilog for module in modules}
    library = re.sub(r"[^a-z0-9]", "_", arch.name.lower())
    core = {
        "name": f"waferlab:{library}:{design.name}:{version('waferlab')}",
        "description": f"waferlab's {design.name}",
        "filesets": {
            "rtl": {"files": list(files), "file_type": "verilogSource"},
            "waivers": {"files": ["lint.vlt"], "file_type": "vlt"},
        },
        "targets": {
            "default": {"filesets": ["rtl"], "toplevel": design.name},
            "lint": {
                "filesets": ["waivers", "rtl"],
                "toplevel": design.name,
                "flow": "lint",
                "flow_options": {"tool": "verilator", "verilator_options": ["-Wall"]},
            },
        },
    }
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_HERE), trim_blocks=True)
    page = templates.from_string((machine.export_page or _HERE / "ports.md").read_text("utf-8"))
    files |= {
        f"{design.name}.core": f"CAPI=2:\n{yaml.safe_dump(core, sort_keys=False)}",
        "lint.vlt": (_HERE / "lint.vlt").read_text("utf-8"),
        "README.md": page.render(
            design=design,
            block=block,
            mesh=mesh,
            arch=arch,
            fields=json.dumps(dataclasses.asdict(arch)),
            summary=inspect.getdoc(component),
            tables={module.name: _folded(module.ports) for module in modules[::-1]},
        ),
    }
    save_outputs(folder, files)
    click.echo(f"{folder}: {', '.join(files)}")


def _block(tile: Any, path: str) -> Any:
    from amaranth.hdl import Fragment

    from waferlab.cosim.rtl.asserts import WithoutAsserts

    fragment = Fragment.get(WithoutAsserts(tile), None)  # type: ignore[no-untyped-call]
    blocks = {"tile": tile} | dict(_parts(fragment, ""))
    if path not in blocks:
        parent = path.rpartition(".")[0]
        near = [name for name in blocks if name.rpartition(".")[0] == parent * (parent in blocks)]
        raise InputError(f"the tile has no block {path}; it has {', '.join(near) or 'none there'}")
    return blocks[path]


def _parts(fragment: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for part, name, _ in fragment.subfragments:
        if name and part.origins and not type(part.origins[0]).__module__.startswith("amaranth."):
            yield prefix + name, part.origins[0]
            yield from _parts(part, f"{prefix}{name}.")


def _folded(ports: dict[str, Any]) -> dict[str, Any]:
    """The members of an array share a row."""
    return {re.sub(r"__\d+(?=__|$)", "__N", name): port for name, port in sorted(ports.items())}
