"""`cslc`: compile a CSL layout, with the flags that Cerebras's compiler takes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from waferlab.cosim.run.progress import ProgressLines
from waferlab.firmware.csl import Options, compile_layout, folder, limits
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import MAX_MESH_SIDE, rectangles
from waferlab.firmware.wse.arch import PRESETS, Arch
from waferlab.firmware.wse.fabric import ROUTE, directions_in
from waferlab.firmware.wse.host_io import MAX_CHANNELS, HostIo
from waferlab.firmware.wse.program import Program
from waferlab.tools import failures
from waferlab.tools.options import arch_option
from waferlab.tools.wse import cslc_values
from waferlab.tools.wse.cslc_values import Number, Pair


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


@click.command(cls=_Cslc, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="waferlab", prog_name="waferlab's cslc")
@click.argument("layout", metavar="LAYOUT.csl", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    default="out",
    show_default=True,
    callback=cslc_values.output,
    help="Where to put out.json and the program.",
)
@arch_option(PRESETS)
@click.option(
    "--params",
    metavar="NAME:VALUE,...",
    multiple=True,
    callback=cslc_values.mappings,
    help="Numbers for the layout file's params.",
)
@click.option(
    "--colors",
    metavar="NAME:COLOR,...",
    multiple=True,
    callback=cslc_values.mappings,
    help="Colors for its params.",
)
@click.option(
    "--fabric-dims",
    metavar="WIDTH,HEIGHT",
    callback=cslc_values.pair,
    help="The fabric round the rectangle.",
)
@click.option(
    "--fabric-offsets",
    metavar="X,Y",
    default="0,0",
    callback=cslc_values.pair,
    help="Where the rectangle lies in the fabric.",
)
@click.option(
    "--fp16-format",
    "bf16",
    type=click.Choice(["f16", "bf16", "cb16"], case_sensitive=False),
    metavar="f16|bf16",
    default="f16",
    callback=cslc_values.half,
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
    type=click.IntRange(1, MAX_CHANNELS),
    metavar="N",
    default=1,
    help="How many words the host can move in a cycle, each way.",
)
@click.option(
    "--width-west-buf",
    type=click.IntRange(0, MAX_MESH_SIDE),
    metavar="N",
    default=0,
    help="Columns of PEs that buffer what the host sends.",
)
@click.option(
    "--width-east-buf",
    type=click.IntRange(0, MAX_MESH_SIDE),
    metavar="N",
    default=0,
    help="Columns of PEs that buffer what the host receives.",
)
@click.option(
    "--link-section-start-address-bytes",
    "sections",
    metavar="SECTION:ADDRESS,...",
    multiple=True,
    callback=cslc_values.sections,
    help="Where the variables of each linksection start.",
)
@click.option("--warnings-as-errors", is_flag=True, help="Fail if there is a warning.")
@click.option("--out-routes", is_flag=True, help="Print each color's routes.")
@click.option(
    "--dump-dsr-alloc-graph",
    is_flag=True,
    expose_value=False,
    help="Has no effect, since DSRs are not allocated by coloring a graph.",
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
    sections: dict[str, int],
    warnings_as_errors: bool,
    out_routes: bool,
) -> None:
    """Compile a CSL layout and its PEs' programs, for cs_python to run on waferlab's RTL."""
    if both := params.keys() & colors.keys():
        raise InputError(f"{min(both)} is given in both --params and --colors")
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
        host_io=HostIo(channels, width_west_buf, width_east_buf),
        sections=sections,
    ).with_environment()
    compiled = compile_layout(layout, options, ProgressLines())
    for line in compiled.printed:
        click.echo(line)
    for warning in compiled.warnings:
        click.echo(warning if "warning: " in warning else f"warning: {warning}", err=True)
    if warnings_as_errors and compiled.warnings:
        raise InputError("there are warnings, and --warnings-as-errors was given")
    program = compiled.program
    texts = [{name: str(value) for name, value in each.items()} for each in (params, colors)]
    saved = folder.Output(
        program, compiled.exports, texts[0], texts[1], fabric_dims, fabric_offsets, options.host_io
    )
    folder.save(saved, output)
    for line in _routes(program) if out_routes else ():
        click.echo(line)
    if verbose:
        click.echo(_summary(program, output))


def _routes(program: Program) -> Iterator[str]:
    """A line for each rectangle of PEs on which a color has the same routes."""

    def shown(word: int) -> str:
        route = ROUTE.unpack(word)
        sides = (
            "+".join(each.name for each in directions_in(side)) for side in (route.rx, route.tx)
        )
        return " -> ".join(side or "none" for side in sides)

    routing = program.routing()
    for color in routing.colors:
        choices = routing.choices(color)
        kinds, index = np.unique(choices.reshape(len(choices), -1).T, axis=0, return_inverse=True)
        for number, words in enumerate(kinds.tolist()):
            routes = ", then ".join(dict.fromkeys(map(shown, words)))
            here = index.reshape(choices.shape[1:]) == number
            for x, y, width, height in rectangles(here).tolist() if any(words) else ():
                yield f"color {color}, {width} x {height} PEs from ({x}, {y}): {routes}"


def _summary(program: Program, output: Path) -> str:
    largest = max((image.size for image in program.images), default=0)
    return (
        f"{output}: {program.width} x {program.height} PEs of {program.arch.name}; "
        f"images: {len(program.images):,}, the largest {largest:,} of "
        f"{program.arch.sram_bytes:,} bytes"
    )
