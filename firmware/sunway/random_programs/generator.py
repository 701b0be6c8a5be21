"""Puts acts together into a program."""

from dataclasses import dataclass

from waferlab.firmware.dice import Dice
from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.rv32 import IMM_I, IMM_U
from waferlab.firmware.sunway.arch import MAX_GROUPS, Arch
from waferlab.firmware.sunway.cores import Csr, Role
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan
from waferlab.firmware.sunway.random_programs import data, solo, together, transfers
from waferlab.firmware.sunway.random_programs.mistakes import MISTAKES, Act
from waferlab.firmware.sunway.random_programs.script import Script
from waferlab.firmware.sunway.random_programs.stage import Stage

_MISTAKEN = 0.5  # the share of programs in which some cores end with a mistake
_BRIEF = 0.2  # the share that do little else, on all groups, since a core halts only once
_ACTS = 20  # of each core of a small chip
_SMALL = 5  # cores. A larger chip's each do less
_THEMES: tuple[dict[Act, float], ...] = (
    {
        solo.integer_work: 3,
        solo.control: 0.7,
        solo.jumps: 0.7,
        solo.stack: 0.2,
        solo.counting_in_memory: 0.2,
    },
    {solo.float_work: 3, solo.vector_work: 5, solo.drill: 2},
    {solo.scattered_accesses: 2, solo.vector_accesses: 1.5, solo.atomics: 1},
    {together.flag: 0.7, together.host_call: 0.5, together.to_another_group: 0.7},
)
_CPE_THEMES: tuple[dict[Act, float], ...] = (
    {together.messages: 2, together.barrier: 0.6},
    {
        transfers.point_to_point: 2.5,
        transfers.collective: 1.2,
        transfers.flag: 0.4,
        transfers.long_transfer: 0.3,
    },
)


@dataclass(frozen=True)
class RandomProgram:
    """Unless it `is_mistaken`, every core must stop. See `host_call` for what the host does."""

    floorplan: Floorplan
    tables: dict[int, bytes]  # for the code memory, by address, as are the next three
    code: dict[int, Script]  # each for the group of its core
    main: dict[int, bytes]
    ldm: dict[int, bytes]
    racy: list[range]  # of main memory, which the host too may write at any time
    entries: list[int]  # of each group's MPE
    is_mistaken: bool


def random_program(arch: Arch, size: tuple[int, int], seed: int) -> RandomProgram:
    dice = Dice(f"sunway {seed}")
    is_brief = dice.chance(_BRIEF)
    groups = MAX_GROUPS if is_brief else dice.pick(1, 1, 1, 1, dice.randint(2, MAX_GROUPS))
    floorplan = Floorplan(arch, *size, groups)
    stage, is_mistaken = Stage(dice, floorplan), is_brief or dice.chance(_MISTAKEN)
    mpes = [Script(dice, Core(group, MPE)) for group in range(floorplan.groups)]
    stage.scripts = {each.core: each for each in mpes}
    scripts, spawns = [*mpes], 1 if is_brief else dice.pick(1, 1, 2)
    acts = 0 if is_brief else max(_ACTS // spawns * _SMALL, 2 * len(floorplan.cores))
    for left in reversed(range(spawns)):
        scripts += _round(stage, mpes, acts, is_mistaken and not left)
    for mpe in mpes:
        mpe.emit("stop")

    code = _linked(stage, scripts)
    addresses = {script: address for address, script in code.items()}
    flags = stage.initial.to_bytes(4, "little")
    main, ldm = (
        {each.start: dice.randbytes(len(each)) for each in regions}
        | {own.start: flags * (len(own) // 4)}
        for regions, own in (
            ([*stage.main_busy, stage.main_buffers], stage.main_flags),
            ([stage.ldm_busy, stage.ldm_buffers], stage.ldm_flags),
        )
    )
    tables, entries = {stage.tables.start: data.tables(dice)}, [addresses[each] for each in mpes]
    return RandomProgram(floorplan, tables, code, main, ldm, stage.main_busy, entries, is_mistaken)


def _round(stage: Stage, mpes: list[Script], acts: int, is_mistaken: bool) -> list[Script]:
    """From a spawn to its join. Returns the new scripts."""
    dice, cores = stage.dice, stage.floorplan.cores
    cpes = [Script(dice, core) for core in cores if core.role is Role.CPE]
    stage.scripts |= {each.core: each for each in cpes}
    stage.unsettled.clear()
    entries = [_spawn(stage, mpe) for mpe in mpes]
    shared, own = (_weights(dice, themes) for themes in (_THEMES, _CPE_THEMES))
    for _ in range(acts):
        script = dice.choice(dice.pick(mpes, cpes, cpes, cpes))
        if dice.chance(0.3):
            script.choose_registers()
        dice.weighted(shared if script in mpes else shared | own)(stage, script)
    # Last, since a core that halts holds up whoever waits for it.
    for script in [*cpes, *mpes]:
        if is_mistaken and dice.chance(0.8):
            dice.weighted(MISTAKES[script.core.role])(stage, script)
        elif script not in mpes and dice.chance(0.2):
            transfers.unawaited(stage, script)
    for script in cpes:
        script.emit("stop")
    for mpe in mpes:
        _join(mpe)
    return [*entries, *cpes]


def _weights(dice: Dice, themes: tuple[dict[Act, float], ...]) -> dict[Act, float]:
    shares = [(theme, dice.pick(0.1, 1, 1, 3)) for theme in themes]
    return {act: share * weight for theme, share in shares for act, weight in theme.items()}


def _spawn(stage: Stage, mpe: Script) -> Script:
    """Returns the code at which all its CPEs start, from which each goes to its own."""
    dice, entry = stage.dice, Script(stage.dice, mpe.core)
    entry.emit("csrrs", rd=entry.first, csr=Csr.ID, rs1=0)
    entry.emit("slli", rd=entry.first, rs1=entry.first, imm=4)
    entry.emit("auipc", rd=entry.second, imm=0)
    entry.emit("add", rd=entry.second, rs1=entry.second, rs2=entry.first)
    entry.emit("jalr", rs1=entry.second, imm=12)
    for script in stage.cpes(mpe):
        entry.emit("jalr", rs1=entry.set_to_address(entry.first, script), imm=0)
        entry.words.append(0)
    everyone = (1 << stage.floorplan.cpes) - 1
    some = dice.pick(0, dice.randint(0, everyone))
    for mask in (some, everyone ^ some):
        solo.scattered_accesses(stage, mpe)
        mpe.call("spawn.with", dice.getrandbits(64), dice.getrandbits(64))
        mpe.emit("spawn", rs2=mpe.set(mpe.second, mask), rs1=mpe.set_to_address(mpe.first, entry))
        if dice.chance(0.5):
            mpe.emit("csrrs", csr=Csr.RUNNING, rs1=0)
    return entry


def _join(mpe: Script) -> None:
    dice = mpe.dice
    mpe.call("join", dice.getrandbits(64))
    if dice.chance(0.6):
        mpe.call("join", -1)
    else:
        mpe.emit("csrrs", rd=mpe.first, csr=Csr.RUNNING, rs1=0)
        mpe.emit("bne", rs1=mpe.first, rs2=0, target=-4)


def _linked(stage: Stage, scripts: list[Script]) -> dict[int, Script]:
    """Anywhere in the code memory, so that every bit of a pc is tried."""
    dice, free = stage.dice, stage.code[len(stage.tables) :]
    spare = len(free) - sum(each.pc for each in scripts)
    if spare < 0:
        raise InputError("random programs for that mesh need a preset with more code_bytes")
    gaps = sorted(dice.pick(0, spare, dice.randrange(0, spare + 1, 4)) for _ in scripts)
    addresses, used = {}, 0
    for script, gap in zip(dice.sample(scripts, len(scripts)), gaps, strict=True):
        addresses[script] = free[used + gap]
        used += script.pc
    for script in scripts:
        for at, other in script.references.items():
            script.words[at] |= IMM_U.insert(addresses[other] + 0x800 >> 12)
            script.words[at + 1] |= IMM_I.insert(addresses[other])
    return {address: script for script, address in addresses.items()}
