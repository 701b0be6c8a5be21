"""`waferlab board`."""

import json
from contextlib import closing

import click

from waferlab.tools.options import json_option
from waferlab.tools.tables import table


@click.command()
@click.option("--port", metavar="DEVICE", required=True, help="Such as /dev/ttyUSB0.")
@click.option("--reset", is_flag=True, help="First reset its mesh, as after a hang.")
@json_option
def board(port: str, reset: bool, as_json: bool) -> None:
    """Ask an FPGA which mesh it has, and what that is doing."""
    from waferlab.cosim.wse.backends.serial import Line

    with closing(Line(port)) as line:
        identity, reply = line.identify()
        reply = line.ask(reset=1, identify=1) if reset else reply
    facts = {"mesh": f"{identity.width}x{identity.height}", "arch": identity.name}
    flags = {name: bool(getattr(reply.header, name)) for name in ("asleep", "busy", "halted")}
    report = facts | {"clock_hz": identity.clock_hz, **flags, "cycles": reply.cycles}
    rows = [(name, json.dumps(value).strip('"')) for name, value in report.items()]
    click.echo(json.dumps(report) if as_json else table(rows))
