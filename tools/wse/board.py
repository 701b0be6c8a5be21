"""`waferlab board`."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from waferlab.cosim.run.messages import warn
from waferlab.firmware.errors import InputError
from waferlab.firmware.outputs import check_outputs
from waferlab.firmware.preset_file import load_preset
from waferlab.firmware.wse.analyser import Plan
from waferlab.firmware.wse.arch import PRESETS
from waferlab.firmware.wse.bridge import Identity
from waferlab.firmware.wse.program import Program
from waferlab.tools.options import json_option
from waferlab.tools.tables import table

if TYPE_CHECKING:
    from waferlab.cosim.wse.backends.serial import Line


@click.command()
@click.option("--port", metavar="DEVICE", required=True, help="Such as /dev/ttyUSB0.")
@click.option("--reset", is_flag=True, help="Reset its mesh, as after a hang.")
@click.option(
    "--waves",
    type=click.Path(path_type=Path),
    metavar="FILE.vcd|fst",
    help="First stop the logic analyser, and save what it has recorded.",
)
@click.option("--arm", is_flag=True, help="Last, arm the logic analyser, as the next five say.")
@click.option(
    "--watch",
    metavar="NAME[@X,Y]",
    multiple=True,
    help="Record links, tasks, instructions, or one link such as out_east or in_ramp. The flag "
    "may be repeated. By default links and tasks are recorded, on every PE.",
)
@click.option(
    "--trigger",
    metavar="NAME[=N][@X,Y]",
    help="launch (the default), fault, task or task=ID, a link such as out_east or links=COLOR, "
    "or never.",
)
@click.option(
    "--before",
    type=click.IntRange(0, 100),
    metavar="PERCENT",
    help="The share of the buffer for what comes before the trigger. By default it is 50.",
)
@click.option(
    "--launch",
    type=click.IntRange(min=1),
    metavar="N",
    help="Look for the trigger only from the Nth launch after reset.",
)
@click.option("--host-colors", is_flag=True, default=None, help="Record loading and copies too.")
@click.option(
    "--arch",
    metavar="FILE",
    help="The board's preset, which the analyser needs unless it is a built-in one.",
)
@json_option
def board(
    port: str,
    reset: bool,
    waves: Path | None,
    arm: bool,
    arch: str | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Ask an FPGA which mesh it has and what that is doing, or use its logic analyser."""
    from waferlab.cosim.record.wave_files import check_wave_file
    from waferlab.cosim.wse.backends.serial import Line, analyser
    from waferlab.cosim.wse.backends.serial.choices import Choices

    given = {name: each for name, each in choices.items() if each not in (None, ())}
    if given and not arm:
        raise InputError(f"--{next(iter(given)).replace('_', '-')} goes only with --arm")
    if waves:
        check_wave_file(waves)
        check_outputs([waves])
    saved: dict[str, Any] = {}
    with closing(Line(port)) as line:
        identity, reply = line.identify()
        if waves or arm:
            analyser.require_analyser(identity)
            plan = _plan(identity, arch)
            settings = Choices(**given).settings(plan)
        if waves:
            saved = _save(line, plan, waves)
        if reset:
            reply = line.ask(reset=1, identify=1)
        if arm:
            analyser.arm(line, plan, settings)
        state = analyser.in_words(analyser.state_of(line)) if identity.has_analyser else "absent"
    facts = {"mesh": f"{identity.width}x{identity.height}", "arch": identity.name}
    flags = {name: bool(getattr(reply.header, name)) for name in ("asleep", "busy", "halted")}
    report = facts | {"clock_hz": identity.clock_hz, **flags, "cycles": reply.cycles}
    report |= {"analyser": state, **saved}
    rows = [(name, json.dumps(value).strip('"')) for name, value in report.items()]
    click.echo(json.dumps(report) if as_json else table(rows))


def _plan(identity: Identity, named: str | None) -> Plan:
    size = identity.width, identity.height
    for arch in [load_preset(named, PRESETS)] if named else PRESETS.values():
        if Identity.of(arch, *size).fingerprint == identity.fingerprint:
            return Plan(arch, *size)
    raise InputError(
        f"the board's preset, {identity.name!r}, is not {named or 'one that is built in'}: "
        "give --arch the file that its bitstream was built from"
    )


def _save(line: "Line", plan: Plan, path: Path) -> dict[str, Any]:
    from waferlab.cosim.wse.backends.serial.analyser import Capture
    from waferlab.cosim.wse.backends.serial.waves import save_capture

    capture = Capture(line, plan)
    cycles = save_capture(capture, path, Program(plan.width, plan.height, plan.arch), None, warn)
    extent = {"first_cycle": cycles[0], "last_cycle": cycles[-1]} if cycles else {}
    return {"rows": capture.rows, **extent}
