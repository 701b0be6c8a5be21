"""An exchange of messages, in which any PE may write to any other or to itself."""

from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.fabric import (
    COMMAND_SLOTS,
    CONTROL_PAYLOAD,
    EAST,
    MESSAGE_COLORS,
    MESSAGE_HEADER,
    NORTH,
    RAMP,
    ROUTE,
    SOUTH,
    WEST,
    Direction,
    Opcode,
)
from waferlab.firmware.wse.random_programs import endpoints
from waferlab.firmware.wse.random_programs.bursts import Burst
from waferlab.firmware.wse.random_programs.circuits import PE, Wavelet
from waferlab.firmware.wse.random_programs.dice import Dice
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.random_programs.script import Script

_SETS = ROUTE.mask("rx") | ROUTE.mask("tx")


def enable(script: Script) -> None:
    """Turn messages on, over routes and switches that must then count for nothing."""
    dice = script.dice
    script.configure(reg.MESSAGES, 0, 1)
    for color in dice.sample(MESSAGE_COLORS, 2):
        script.configure(reg.ROUTES, color, dice.getrandbits(16) & _SETS)
        script.configure(reg.SWITCHES, color, dice.getrandbits(16))


def exchange(dice: Dice, scripts: dict[PE, Script]) -> None:
    """A program has only one, since a later message could block the way of an earlier."""
    popular = dice.choice(list(scripts))
    goals = [(pe, dice.pick(popular, dice.choice(list(scripts)))) for pe in [*scripts] * 3]
    messages = [(pe, goal, _message(dice, goal)) for pe, goal in goals if dice.chance(0.7)]
    for pe, script in scripts.items():
        bursts = [burst for _, goal, each in messages if goal == pe for burst in each]
        if wavelets := [wavelet for burst in bursts for wavelet in burst.wavelets]:
            # Their order is not known, and a PE that also sends uses no receiver that needs it.
            endpoints.receive(script, MESSAGE_COLORS[RAMP], wavelets, _task(pe), sends=True)
    for pe, goal, bursts in messages:
        for burst in bursts:
            notes = (Mechanism.MESSAGE,) * (burst is bursts[-1])
            endpoints.send(scripts[pe], MESSAGE_COLORS[_first_way(pe, goal)], burst, notes)


def _first_way(source: PE, goal: PE) -> Direction:
    ways = {
        WEST: goal[0] < source[0],
        EAST: goal[0] > source[0],
        NORTH: goal[1] < source[1],
        SOUTH: goal[1] > source[1],
    }
    return next((way for way, leads in ways.items() if leads), RAMP)


def _task(goal: PE) -> int:
    """The control task that a header for this PE names, if it is a message by itself."""
    return int(CONTROL_PAYLOAD.unpack(MESSAGE_HEADER.pack(x=goal[0], y=goal[1])).task)


def _message(dice: Dice, goal: PE) -> list[Burst]:
    header = MESSAGE_HEADER.pack(x=goal[0], y=goal[1]) | dice.getrandbits(8) << MESSAGE_HEADER.width
    commands = tuple((dice.pick(*Opcode), dice.chance(0.5)) for _ in range(COMMAND_SLOTS))
    first, last = Wavelet(word=header), Wavelet(commands, _task(goal))
    if dice.chance(0.2):
        return [Burst("control", [last._replace(word=header)])]
    if dice.chance(0.5):
        return [Burst("transform", [first, *[Wavelet()] * dice.randint(0, 8), last])]
    body = [*[Wavelet()] * (dice.length() - 1), Wavelet(advances=dice.chance(0.3))]
    return [Burst("words", [first]), Burst("data", body), Burst("control", [last])]
