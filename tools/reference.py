"""Prints the manual's page of a machine's instructions and registers."""

import click

from waferlab.firmware.presets import Preset
from waferlab.tools.machines import PRESETS, machine_of
from waferlab.tools.options import arch_option


@click.command()
@arch_option(PRESETS)
def reference(arch: Preset) -> None:
    """Print the page for the machine that has this preset."""
    click.echo(machine_of(arch).reference_page(), nl=False)


if __name__ == "__main__":
    reference()
