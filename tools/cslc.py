"""`cslc`: compile a CSL layout, with the flags that Cerebras's compiler takes."""

import math
import re
from pathlib import Path
from typing import Any

import click

from waferlab.firmware.csl import Options, compile_layout, folder, limits
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.host_io import MAX_CHANNELS, HostIo
from waferlab.firmware.wse.program import Program
from waferlab.tools import failures
from waferlab.tools.options import arch_option

Number = int | float
Pair = tuple[int, int]


class _Cslc(click.Command):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # Options are read in here too, and reading --arch may fail as compiling does.
        try:
            return super().main(*arguments, **options)
        except (InputError, OSError) as error:
            message, status = failures.explain(error)
            click.echo(message, err=True)
            raise SystemExit(status) from None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as error:
            message, status = failures.explain(error)
            click.echo(message, err=True)
            ctx.exit(status)


def _number(text: str) -> Number | None:
    for read in (int, lambda text: int(text, 0), float):
        try:
            number: Number = read(text)
        except ValueError:
            continue
        return number if isinstance(number, int) or math.isfinite(number) else None
    return None


def _mappings(
    _context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Number]:
    found: dict[str, Number] = {}
    for item in filter(str.strip, ",".join(texts).split(",")):
        name, colon, text = (each.strip() for each in item.partition(":"))
        if not (colon and name.isidentifier()):
            raise click.BadParameter(f"write each as NAME:VALUE, not {item!r}")
        if (value := _number(text)) is None:
            raise click.BadParameter(f"{name} must be a number, not {text!r}")
        if parameter.name == "colors" and not (isinstance(value, int) and value >= 0):
            raise click.BadParameter(f"{name} must be a color's number, not {text}")
        if found.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given as both {found[name]} and {value}")
    return found


def _pair(_context: click.Context, parameter: click.Parameter, text: str | None) -> Pair | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*,\s*(\d{1,9})\s*", text)):
        raise click.BadParameter(f"write it as {parameter.metavar}, not {text!r}")
    return int(match[1]), int(match[2])


def _output(_context: click.Context, _parameter: click.Parameter, text: str) -> Path:
    # Scripts also write -o=out, which click takes for a name that starts with the sign.
    if not (name := text.removeprefix("=")):
        raise click.BadParameter("it needs the name of a folder")
    if Path(name).exists() and not Path(name).is_dir():
        raise click.BadParameter(f"{name} is not a folder")
    return Path(name)


def _half(_context: click.Context, _parameter: click.Parameter, name: str) -> bool:
    if name == "cb16":
        raise click.BadParameter("cb16 is not supported, since its bias was never published")
    return name == "bf16"


def _refuse_sections(context: click.Context, parameter: click.Parameter, text: str | None) -> None:
    if text is not None:
        raise click.UsageError(
            f"{parameter.opts[0]} is not supported: a section cannot be given an address", context
        )


@click.command(cls=_Cslc, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="waferlab", prog_name="waferlab's cslc")
@click.argument("layout", metavar="LAYOUT.csl", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    default="out",
    show_default=True,
    callback=_output,
    help="Where to put out.json and the program.",
)
@arch_option
@click.option(
    "--params",
    metavar="NAME:VALUE,...",
    multiple=True,
    callback=_mappings,
    help="Numbers for the layout file's params.",
)
@click.option(
    "--colors",
    metavar="NAME:COLOR,...",
    multiple=True,
    callback=_mappings,
    help="Colors for its params.",
)
@click.option(
    "--fabric-dims", metavar="WIDTH,HEIGHT", callback=_pair, help="The fabric round the rectangle."
)
@click.option(
    "--fabric-offsets",
    metavar="X,Y",
    default="0,0",
    callback=_pair,
    help="Where the rectangle lies in the fabric.",
)
@click.option(
    "--fp16-format",
    "bf16",
    type=click.Choice(["f16", "bf16", "cb16"], case_sensitive=False),
    metavar="f16|bf16",
    default="f16",
    callback=_half,
    help="The 16-bit float of tensor operations.",
)
@click.option(
    "--import-path",
    "import_paths",
    metavar="FOLDER",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where else to look for <name>.",
)
@click.option(
    "--max-inlined-iterations",
    type=click.IntRange(min=0),
    metavar="N",
    default=0,
    help="Let comptime go on for long enough to unroll N turns.",
)
@click.option(
    "--max-parallelism",
    type=click.IntRange(min=1),
    metavar="N",
    help="Compile in at most N processes. By default, one for each processor.",
)
@click.option("--verbose", is_flag=True, help="Say what was compiled, and how large it is.")
@click.option("--memcpy", is_flag=True, help="Leave room in the fabric for the host's copies.")
@click.option(
    "--channels",
    type=click.IntRange(0, MAX_CHANNELS),
    metavar="N",
    default=1,
    help="How many words the host can move in a cycle, each way.",
)
@click.option(
    "--width-west-buf",
    type=click.IntRange(min=0),
    metavar="N",
    default=0,
    help="Columns of PEs that buffer what the host sends.",
)
@click.option(
    "--width-east-buf",
    type=click.IntRange(min=0),
    metavar="N",
    default=0,
    help="Columns of PEs that buffer what the host receives.",
)
@click.option(
    "--link-section-start-address-bytes", hidden=True, expose_value=False, callback=_refuse_sections
)
def main(
    layout: Path,
    output: Path,
    arch: Arch,
    params: dict[str, Number],
    colors: dict[str, int],
    fabric_dims: Pair | None,
    fabric_offsets: Pair,
    bf16: bool,
    import_paths: tuple[Path, ...],
    max_inlined_iterations: int,
    max_parallelism: int | None,
    verbose: bool,
    memcpy: bool,
    channels: int,
    width_west_buf: int,
    width_east_buf: int,
) -> None:
    """Compile a CSL layout and its PEs' programs, for cs_python to run on waferlab's RTL."""
    options = Options(
        arch=arch,
        params=params,
        colors=colors,
        fabric_dims=fabric_dims,
        fabric_offsets=fabric_offsets,
        bf16=bf16,
        import_paths=import_paths,
        steps=max(limits.STEPS, max_inlined_iterations * limits.STEPS_OF_A_FUNCTION),
        processes=max_parallelism,
        memcpy=memcpy,
        host_io=HostIo(max(channels, 1), width_west_buf, width_east_buf),
    )
    compiled = compile_layout(layout, options)
    for line in compiled.printed:
        click.echo(line)
    for warning in compiled.warnings:
        click.echo(warning if "warning: " in warning else f"warning: {warning}", err=True)
    program = compiled.program
    texts = [{name: str(value) for name, value in each.items()} for each in (params, colors)]
    saved = folder.Output(
        program, compiled.exports, texts[0], texts[1], fabric_dims, fabric_offsets, options.host_io
    )
    folder.save(saved, output)
    if verbose:
        click.echo(_summary(program, output))


def _summary(program: Program, output: Path) -> str:
    largest = max((image.size for image in program.images), default=0)
    return (
        f"{output}: {program.width} x {program.height} PEs of {program.arch.name}; "
        f"images: {len(program.images):,}, the largest {largest:,} of "
        f"{program.arch.sram_bytes:,} bytes"
    )
