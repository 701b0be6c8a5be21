"""Partners that swap while a circuit's color does not, so that its wavelets enter as both.

A tap passes its copies to the host. No program waits for them, so it may change at any time.
"""

from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.fabric import POSITION, RAMP, ROUTE, SWITCH, Direction
from waferlab.firmware.wse.random_programs.circuits import PE, Circuit
from waferlab.firmware.wse.random_programs.scalar import straight
from waferlab.firmware.wse.random_programs.script import Script


def _route(circuit: Circuit, pe: PE) -> int:
    return ROUTE.pack(rx=circuit.nodes[pe].rx, tx=1 << RAMP, swap_ew=1, swap_ns=1)


def configure_tap(script: Script, circuit: Circuit, pe: PE) -> None:
    dice, color = script.dice, circuit.base_color ^ 1
    script.configure(reg.ROUTES, color, _route(circuit, pe))
    if script.arch.switches and dice.chance(0.3):
        positions = {
            f"pos{number}": POSITION.pack(direction=dice.choice(list(Direction)), input=1)
            for number in (1, 2, 3)
        }
        script.configure(reg.SWITCHES, color, SWITCH.pack(**positions, ring=1))


def disturb_tap(script: Script, circuit: Circuit, pe: PE) -> None:
    """For a moment, have it listen elsewhere, or hold up the circuit."""
    color, word = circuit.base_color ^ 1, _route(circuit, pe)
    fields = ["rx", "swap_ew", "swap_ns", *["teardown"] * script.arch.teardown]
    flipped = ROUTE.mask(script.dice.choice(fields))
    script.store(reg.ROUTES, color, word ^ flipped)
    straight(script)
    script.store(reg.ROUTES, color, word)
