"""The `waferlab` command: its subcommands, and how trouble becomes a message and a status."""

from typing import Any

import click

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.run.mpi import world
from waferlab.firmware.preset_file import UnknownPreset
from waferlab.tools import failures
from waferlab.tools.bench import bench
from waferlab.tools.doctor import doctor
from waferlab.tools.extrapolate import extrapolate
from waferlab.tools.fpga import area, export, fpga
from waferlab.tools.fuzz import fuzz
from waferlab.tools.machines import OWN_COMMANDS, PRESETS, machine_of
from waferlab.tools.run import run
from waferlab.tools.waves import waves


class _Waferlab(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        with world.one_voice():
            return super().main(*arguments, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = [*args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` leaves
        except failures.EXPECTED as error:
            message, status = failures.explain(error)
            if isinstance(error, UnknownPreset) and error.name in PRESETS:
                message = (
                    f"error: `waferlab {ctx.invoked_subcommand}` is not for the "
                    f"{machine_of(PRESETS[error.name]).name} machine, to which {error.name} belongs"
                )
            if isinstance(error, Mismatch) and ctx.invoked_subcommand == "run":
                message += failures.with_waves(["waferlab", *ctx.meta["arguments"]], error)
            ctx.exit(world.leave(message, status))


@click.group(cls=_Waferlab, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="waferlab", prog_name="waferlab")
def main() -> None:
    """Assemble programs for a wafer-scale processor, and run them on its RTL."""


for command in (run, waves, fuzz, extrapolate, export, area, fpga, bench, doctor, *OWN_COMMANDS):
    main.add_command(command)
