"""`waferlab asm` and `waferlab disasm`."""

from pathlib import Path

import click

from waferlab.firmware.errors import InputError
from waferlab.firmware.outputs import check_outputs, save_output, writing_output
from waferlab.firmware.wse.arch import PRESETS, Arch
from waferlab.firmware.wse.assembly import assemble_file, disassemble
from waferlab.firmware.wse.program import Program
from waferlab.tools.options import arch_option, mesh_option, pairs_option

_ARCHIVE_MAGIC = b"PK"  # no instruction starts so

_file = click.Path(dir_okay=False, path_type=Path)


def _integer(name: str, text: str) -> int:
    try:
        return int(text, 0)
    except ValueError:
        raise InputError(f"-D {name} needs an integer, such as 12 or 0xC, not {text!r}") from None


@click.command()
@click.argument("file", type=_file)
@click.option("-o", "--output", type=_file, required=True, help="The file to write.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["program", "bin"], case_sensitive=False),
    default="program",
    show_default=True,
    help="A Program with the image on every PE, or the raw image from address 0.",
)
@arch_option(PRESETS)
@mesh_option("1x1")
@pairs_option("-D", "defines", "NAME=VALUE", "Define a symbol. May be repeated.")
@click.option(
    "-I",
    "include_dirs",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    multiple=True,
    help="Look here too for included files. May be repeated.",
)
def asm(
    file: Path,
    output: Path,
    output_format: str,
    arch: Arch,
    mesh: tuple[int, int],
    defines: dict[str, str],
    include_dirs: tuple[Path, ...],
) -> None:
    """Assemble FILE."""
    values = {name: _integer(name, text) for name, text in defines.items()}
    image = assemble_file(file, arch=arch, defines=values, include_dirs=include_dirs)
    if not image.size and not image.notes:
        raise InputError(f"{file} holds no code, data or configuration")
    check_outputs([output], [file])
    if output_format == "bin":
        save_output(output, image.data)
        warnings = [
            f"a bin file leaves out {name}; --format program keeps it" for name in image.notes
        ]
    else:
        program = Program(*mesh, arch)
        program.place(image)
        with writing_output(output) as partial:
            program.save(partial)
        warnings = program.check()
    for warning in warnings:
        click.echo(f"warning: {warning}", err=True)


@click.command()
@click.argument("file", type=_file)
@arch_option(PRESETS)
def disasm(file: Path, arch: Arch) -> None:
    """Print FILE, a Program or a raw image, as assembly. A Program names its own arch."""
    with file.open("rb") as stream:
        data = stream.read(arch.sram_bytes + 1)
    if not data:
        raise InputError(f"{file} is empty")
    if data.startswith(_ARCHIVE_MAGIC):
        _print_program(Program.load(file))
    elif len(data) > arch.sram_bytes:
        raise InputError(f"{file} is no Program, and is larger than {arch.sram_bytes:,} bytes")
    else:
        click.echo(disassemble(data, arch=arch), nl=False)


def _print_program(program: Program) -> None:
    for index, image in enumerate(program.images):
        rows, columns = (program.image_index == index).nonzero()
        if len(rows):
            pes = f"{len(rows):,} of {program.width}x{program.height} PEs"
            click.echo(f"# image {index}: on {pes}, first ({columns[0]}, {rows[0]})")
            click.echo(disassemble(image, arch=program.arch), nl=False)
    for where, address, data in program.patches:
        row, column = divmod(int(where[0]), program.width)
        own = f"{data.shape[1]:,} bytes of their own at {address:#06x}"
        click.echo(f"# patch: {len(where):,} PEs have {own}, first ({column}, {row})")
