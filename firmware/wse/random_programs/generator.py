"""A whole random program: transfers and local work, then perhaps some misbehaviour."""

from dataclasses import dataclass

from waferlab.firmware.dice import Dice
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.assembly import assemble
from waferlab.firmware.wse.program import Program, Rect
from waferlab.firmware.wse.random_programs.circuits import PE
from waferlab.firmware.wse.random_programs.faults import causes_of, misbehave
from waferlab.firmware.wse.random_programs.host_steps import HostStep, random_command
from waferlab.firmware.wse.random_programs.local import local_work
from waferlab.firmware.wse.random_programs.script import Note
from waferlab.firmware.wse.random_programs.traffic import Traffic

MOST_PES = 256
ROUNDS = 20  # each is a transfer, and some local work on every PE


@dataclass(frozen=True)
class RandomProgram:
    """Launch `main`, take the `host_steps`, and run until the mesh sleeps.

    A PE's word `progress` then says how many of its `notes` it got past.
    """

    program: Program
    sources: dict[str, str]  # by file name
    host_steps: list[HostStep]
    notes: dict[PE, list[Note]]
    tame: bool  # whether every PE should finish, with no fault


def random_program(arch: Arch, width: int, height: int, seed: int) -> RandomProgram:
    """The same arguments always give the same program."""
    if width * height > MOST_PES:
        raise InputError(f"a random program has at most {MOST_PES} PEs, not {width}x{height}")
    program, dice, rounds = Program(width, height, arch), Dice(seed), ROUNDS
    tame = dice.chance(0.5)
    while True:
        traffic = _write_scripts(arch, dice, width, height, rounds, tame=tame)
        if all(each.bytes_at_most() <= arch.sram_bytes for each in traffic.scripts.values()):
            break
        rounds = rounds * 3 // 4
    sources = {}
    for (x, y), script in traffic.scripts.items():
        name = f"pe_{x}_{y}.s"
        sources[name] = script.source()
        program.place(assemble(sources[name], arch=arch, name=name), Rect(x, y))
    for circuit in traffic.circuits:
        for pe in circuit.streamed:
            program.stream_out(circuit.color(pe), Rect(*pe))
        for pe in circuit.tapped:
            program.stream_out(circuit.color(pe) ^ 1, Rect(*pe))
    steps = traffic.host_steps
    for _ in range(dice.randint(0, 12)):
        steps.insert(dice.randint(0, len(steps)), random_command(dice, program))
    notes = {pe: script.notes for pe, script in traffic.scripts.items()}
    return RandomProgram(program, sources, steps, notes, tame)


def _write_scripts(
    arch: Arch, dice: Dice, width: int, height: int, rounds: int, *, tame: bool
) -> Traffic:
    traffic = Traffic(arch, dice, width, height, strays=not tame)
    derails = not tame and dice.chance(0.3)
    busyness = dice.pick(0.5, 1, 1.5)
    for left in range(rounds, 0, -1):
        traffic.transfer()
        if dice.chance(0.25):
            traffic.pause()
        if derails and left <= 4:
            traffic.derail()
        for script in traffic.scripts.values():
            for _ in range(int(busyness + dice.random())):
                local_work(script)
            script.checkpoint()
    for pe, script in traffic.scripts.items():
        if not tame and dice.chance(0.6):
            misbehave(script, dice.weighted(causes_of(arch)), traffic.circuits[0].edges(pe))
        script.finish()
    return traffic
