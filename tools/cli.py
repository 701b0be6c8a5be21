"""The `waferlab` command: its subcommands, and how trouble becomes a message and a status."""

from typing import Any, NoReturn

import click

from waferlab.cosim.mpi import world
from waferlab.firmware.errors import InputError, RunError
from waferlab.tools.asm import asm, disasm
from waferlab.tools.bench import bench
from waferlab.tools.doctor import doctor
from waferlab.tools.fuzz import fuzz
from waferlab.tools.run import run

RUN_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


class _Waferlab(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        with world.one_voice():
            return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            _stop(ctx, str(error), BAD_INPUT)
        except RunError as error:
            _stop(ctx, str(error), RUN_FAILED)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` leaves
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            _stop(ctx, message, BAD_INPUT)
        except KeyboardInterrupt:
            _stop(ctx, "interrupted", INTERRUPTED)


def _stop(context: click.Context, message: str, status: int) -> NoReturn:
    # An assembly error starts with its file and line, where editors look for them.
    context.exit(world.leave(message if ": error: " in message else f"error: {message}", status))


@click.group(cls=_Waferlab, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="waferlab", prog_name="waferlab")
def main() -> None:
    """Assemble programs for a wafer-scale processor, and run them on its RTL."""


main.add_command(asm)
main.add_command(bench)
main.add_command(disasm)
main.add_command(doctor)
main.add_command(fuzz)
main.add_command(run)
