"""What one PE sends on a circuit: bursts of data and control wavelets that all get through."""

from typing import NamedTuple

from waferlab.firmware.dice import Dice
from waferlab.firmware.wse.fabric import (
    COMMAND_SLOTS,
    CONTROL_PAYLOAD,
    OPCODE_NEEDS,
    TRANSFORM_BITS,
    Opcode,
)
from waferlab.firmware.wse.random_programs.circuits import PE, Circuit, Forecast, Wavelet
from waferlab.firmware.wse.random_programs.filters import INDICES
from waferlab.firmware.wse.registers import NO_TASK

ATTEMPTS = 12


class Burst(NamedTuple):
    """The wavelets of one instruction."""

    kind: str  # data, indexed, sparse, words, control or transform
    wavelets: list[Wavelet]


def payload(dice: Dice, wavelet: Wavelet) -> int:
    if wavelet.word is not None:
        return wavelet.word
    if not wavelet.commands:
        return wavelet.tag << 16 | dice.getrandbits(16)
    slots: dict[str, int] = {}
    for slot, (opcode, hide) in enumerate(wavelet.commands):
        slots |= {f"op{slot}": int(opcode), f"hide{slot}": int(hide)}
    return CONTROL_PAYLOAD.pack(task=wavelet.task, **slots)


def transformed(dice: Dice, wavelet: Wavelet, mask: int) -> int:
    """The word from which a `transform` output makes the wavelet, under that `TRANSFORM_MASK`."""
    word = dice.getrandbits(1) << TRANSFORM_BITS | payload(dice, wavelet)
    return 1 << 31 | word ^ CONTROL_PAYLOAD.pack(task=mask) if wavelet.commands else word


def random_bursts(
    circuit: Circuit, source: PE, task: int, filters: list[str]
) -> tuple[list[Burst], Forecast]:
    """`task` is the circuit's control task, and `filters` the kinds that lie on it."""
    for attempt in range(ATTEMPTS + 1):
        bursts = _bursts(circuit, task, filters, plain=attempt == ATTEMPTS)
        forecast = Forecast(circuit, dict(circuit.nodes))
        arrives = all(forecast.send(source, each) for burst in bursts for each in burst.wavelets)
        if arrives and (forecast.torn_down or circuit.sources(forecast.nodes)):
            break
    return bursts, forecast


def _bursts(circuit: Circuit, task: int, filters: list[str], *, plain: bool) -> list[Burst]:
    arch, dice, switched = circuit.arch, circuit.dice, circuit.kind == "switched"
    opcodes = {Opcode.NOP: 4, Opcode.ADVANCE: 5, Opcode.RESET: 1, Opcode.TEARDOWN: switched}
    opcodes |= {each: 2 * circuit.strays for each, need in OPCODE_NEEDS.items() if arch.lacks(need)}

    def control(*, hides: bool = True) -> Wavelet:
        commands = tuple(
            (dice.weighted(opcodes), hides and dice.chance(0.15)) for _ in range(COMMAND_SLOTS)
        )
        return Wavelet(commands, task if dice.chance(0.85) else NO_TASK)

    def data() -> Wavelet:
        return Wavelet(tag=dice.randrange(INDICES))

    tagged = "indexed" if arch.indexing else "words"
    kind = tagged if "range" in filters or dice.chance(0.15) else "data"
    bursts = [Burst(kind, [data()] * dice.length())]
    if plain:
        return bursts
    if arch.wavelet_modes and dice.chance(0.15) and set(filters) <= {"range"}:
        # Only a control wavelet can tell the receivers that it is over.
        end = control(hides=False)._replace(task=task)
        return [Burst("sparse", [Wavelet(any_number=True)]), Burst("control", [end])]
    if arch.wavelet_modes and dice.chance(0.12):
        mixed = [control() if dice.chance(0.3) else data() for _ in range(dice.randint(1, 8))]
        return [Burst("transform", mixed)]
    if arch.switches and dice.chance(0.35 if switched else 0.05):
        bursts[0].wavelets[-1] = bursts[0].wavelets[-1]._replace(advances=True)
    if dice.chance(0.75 if switched else 0.35):
        bursts.append(Burst("control", [control() for _ in range(dice.pick(1, 1, 2))]))
        # Without control tasks, a receiver's tasks can count down only to a data wavelet.
        if not arch.control_tasks and dice.chance(0.6):
            bursts.append(Burst(kind, [data()] * dice.randint(1, 4)))
    return bursts
