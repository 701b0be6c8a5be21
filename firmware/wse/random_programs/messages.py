"""An exchange of messages, in which any PE may write to any other or to itself."""

from waferlab.firmware.dice import Dice
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    EAST,
    MESSAGE_COLORS,
    MESSAGE_HEADER,
    NORTH,
    RAMP,
    ROUTE,
    SOUTH,
    TRANSFORM_BITS,
    WEST,
    Direction,
    Opcode,
)
from waferlab.firmware.wse.random_programs import endpoints
from waferlab.firmware.wse.random_programs.bursts import Burst
from waferlab.firmware.wse.random_programs.circuits import PE, Wavelet
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.random_programs.script import Script
from waferlab.firmware.wse.random_programs.wavelet_tasks import by_tasks

_INBOX = MESSAGE_COLORS[RAMP]
_SETS = ROUTE.mask("rx") | ROUTE.mask("tx")


def enable(script: Script) -> None:
    """Turn messages on, over routes and switches that must then count for nothing."""
    dice = script.dice
    script.configure(reg.MESSAGES, 0, 1)
    for color in dice.sample(MESSAGE_COLORS, 2):
        script.configure(reg.ROUTES, color, dice.getrandbits(16) & _SETS)
        if script.arch.switches:
            script.configure(reg.SWITCHES, color, dice.getrandbits(16))


def exchange(arch: Arch, dice: Dice, scripts: dict[PE, Script]) -> None:
    """A program has only one, since a later message could block the way of an earlier."""
    popular = dice.choice(list(scripts))
    with_tasks = [pe for pe in scripts if dice.chance(0.3)]
    goals = [(pe, dice.pick(popular, dice.choice(list(scripts)))) for pe in [*scripts] * 3]
    messages = [
        (pe, goal, _message(arch, dice, goal, lone=goal not in with_tasks and dice.chance(0.2)))
        for pe, goal in goals
        if dice.chance(0.7)
    ]
    arrivals: dict[PE, list[Wavelet]] = {}  # in an order that the real one need not be
    for _, goal, bursts in messages:
        arrivals.setdefault(goal, []).extend(each for burst in bursts for each in burst.wavelets)
    for pe, wavelets in arrivals.items():
        script = scripts[pe]
        if pe in with_tasks:
            by_tasks(script, endpoints.input_port(script, _INBOX), wavelets, control_task=0)
            script.pinned.add(script.holders["color", _INBOX])
        else:
            endpoints.receive(script, _INBOX, wavelets, task=0, sends=True)
    for pe, goal, bursts in messages:
        for burst in bursts:
            notes = (Mechanism.MESSAGE,) * (burst is bursts[-1])
            endpoints.send(scripts[pe], MESSAGE_COLORS[_first_way(pe, goal)], burst, notes)
    for pe, wavelets in arrivals.items():
        if pe in with_tasks:  # they stop at the last data wavelet, and leave its message's end
            scripts[pe].pinned.clear()
            endpoints.receive(scripts[pe], _INBOX, wavelets[-1:], task=0, sends=False)


def _first_way(source: PE, goal: PE) -> Direction:
    ways = {
        WEST: goal[0] < source[0],
        EAST: goal[0] > source[0],
        NORTH: goal[1] < source[1],
        SOUTH: goal[1] > source[1],
    }
    return next((way for way, leads in ways.items() if leads), RAMP)


def _message(arch: Arch, dice: Dice, goal: PE, *, lone: bool) -> list[Burst]:
    header = MESSAGE_HEADER.pack(x=goal[0], y=goal[1]) | dice.getrandbits(8) << MESSAGE_HEADER.width
    # Whatever its payload seems to say, the last wavelet holds no command and names no task.
    last = Wavelet(
        ((Opcode.NOP, False),), word=header if lone else dice.getrandbits(TRANSFORM_BITS)
    )
    by_advance = last._replace(advances=True)
    if lone:
        return [
            dice.pick(Burst("control", [last]), *[Burst("words", [by_advance])] * arch.switches)
        ]
    first, body = Wavelet(word=header), [Wavelet()] * (dice.length() - 1)
    return dice.pick(
        *[[Burst("transform", [first, *body[:8], last])]] * arch.wavelet_modes,
        *[[Burst("words", [first, *body[:8], by_advance])]] * arch.switches,
        *[[Burst("words", [first]), Burst("data", [*body, by_advance])]] * arch.switches,
        [Burst("words", [first]), Burst("data", [*body, Wavelet()]), Burst("control", [last])],
    )
