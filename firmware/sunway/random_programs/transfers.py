"""Acts of the DMA engine."""

from typing import NamedTuple

from waferlab.firmware.problems.shapes import share
from waferlab.firmware.sunway.cores import Mode
from waferlab.firmware.sunway.random_programs import solo
from waferlab.firmware.sunway.random_programs.script import Script
from waferlab.firmware.sunway.random_programs.stage import BUFFER_BYTES, Stage
from waferlab.firmware.sunway.random_programs.together import wait_for


class Transfer(NamedTuple):
    name: str
    memory: int
    ldm: int
    size: int
    reply: int
    block: int
    gap: int
    mode: int
    mask: int


def drawn(stage: Stage, reply: int, mode: Mode = Mode.PE) -> Transfer:
    """A legal one, within the buffers."""
    dice, width = stage.dice, stage.floorplan.width
    size = 4 * dice.randint(0, dice.pick(2, 8, 20, 40, 100, BUFFER_BYTES // 8))
    block = (
        4 * dice.randint(1, dice.pick(2, 8, 24, 80)) if mode == Mode.ROW or dice.chance(0.5) else 0
    )
    gaps = share(size, block) - 1 if block else 0
    most = BUFFER_BYTES // 16 // max(gaps, 1)
    gap = 4 * dice.pick(0, 8 * (most >= 8), dice.randint(0, most), -dice.randint(0, most))
    starts = [each * (block + gap) for each in range(gaps + 1)]
    low, high = min(starts), max(starts) + (block or size)
    is_put = mode != Mode.BROADCAST and dice.chance(0.45)
    source = stage.main_buffers if is_put or dice.chance(0.8) else stage.tables
    own = share(gaps + 1, width) * block if mode == Mode.ROW else size
    memory = stage.place(source, max(high - low, 4), dice.pick(4, 4, 32)) - low
    ldm = stage.place(stage.ldm_buffers, max(min(own, size), 4), dice.pick(4, 4, 32))
    mask = dice.getrandbits(10) | 1 << dice.randrange(stage.floorplan.height)
    name = "dma.put" if is_put else "dma.get"
    return Transfer(name, memory, ldm, size, reply, block, gap, mode, mask)


def start(script: Script, transfer: Transfer) -> None:
    dice = script.dice
    settings = [
        ("dma.size", transfer.size, transfer.reply),
        ("dma.blocks", transfer.block, transfer.gap),
        ("dma.mode", transfer.mode, transfer.mask),
    ]
    for name, *values in dice.sample(settings, 3):
        junk = dice.pick(0, 0, 0, -1, 1) << 32
        script.call(name, *(value + junk for value in values))
    script.call(transfer.name, transfer.memory, transfer.ldm)


def _look(stage: Stage, script: Script, transfer: Transfer) -> None:
    """At both ends of what has been moved."""
    for offset in (0, max(transfer.size - 4, 0)):
        if transfer.ldm + offset in stage.ldm_buffers:
            script.access(stage.dice.pick("lw", "sw"), transfer.ldm + offset)
    if stage.dice.chance(0.3):
        stage.dice.pick(script, stage.mpe(script)).access("lw", transfer.memory)


def point_to_point(stage: Stage, script: Script) -> None:
    dice, reply = stage.dice, stage.ldm_flag()
    count = dice.pick(1, 1, 2, 3, stage.arch.dma_depth + 2)
    start(script, transfer := drawn(stage, reply))
    for _ in range(count - 1):
        if dice.chance(0.5):  # with the settings of the last, and so at once
            script.call(transfer.name, transfer.memory, transfer.ldm)
        else:
            start(script, transfer := drawn(stage, reply))
    if count == 1:  # what is only just allowed meanwhile
        for address in (transfer.ldm - 1, transfer.ldm + transfer.size):
            if address in stage.ldm_buffers:
                script.access(dice.pick("lb", "sb"), address)
        if transfer.name == "dma.put":
            script.access("lb", transfer.ldm)
    if dice.chance(0.5):
        dice.pick(solo.scattered_accesses, solo.integer_work)(stage, script)
    wait_for(script, reply, stage.initial + count)
    _look(stage, script, transfer)


def collective(stage: Stage, script: Script) -> None:
    dice, mode = stage.dice, stage.dice.pick(Mode.BROADCAST, Mode.ROW)
    start(script, transfer := drawn(stage, stage.ldm_flag(), mode))
    others = stage.line(script, True)
    if mode == Mode.BROADCAST:
        width = stage.floorplan.width
        others = [
            each for each in stage.cpes(script) if transfer.mask >> each.core.number // width & 1
        ]
    for each in [script, *(each for each in others if each is not script and dice.chance(0.6))]:
        wait_for(each, transfer.reply, stage.initial + 1)
        _look(stage, each, transfer)


def long_transfer(stage: Stage, script: Script) -> None:
    """One that tries the upper bits of its size, its block and its gap."""
    dice, name = stage.dice, stage.dice.pick("dma.get", "dma.put")
    region = stage.ldm_spare if name == "dma.get" else stage.ldm
    size = 4 * dice.randint(1, len(region) // dice.pick(4, 16, 64))
    block = 4 * dice.randint(share(size, 16), size // 4)
    reach = len(stage.main_spare) // 4
    gap = 4 * (dice.randrange(-reach, reach) // 16 >> dice.randrange(16))
    memory = dice.choice(stage.main_spare[reach + 2**20 : -reach - 2**20 : 4])
    ldm, reply = stage.place(region, size, 4), stage.ldm_flag()
    start(script, Transfer(name, memory, ldm, size, reply, block, gap, Mode.PE, 0))
    wait_for(script, reply, stage.initial + 1)


def flag(stage: Stage, script: Script) -> None:
    """It puts a word on which others spin, so the MPE's cache must drop the line."""
    dice, address, ldm, reply = stage.dice, stage.main_flag(), stage.ldm_flag(), stage.ldm_flag()
    script.access("sw", ldm, rs2=script.set(script.second, stage.initial + 1))
    script.delay(dice.randint(1, 40))
    start(script, Transfer("dma.put", address, ldm, 4, reply, 0, 0, Mode.PE, 0))
    wait_for(script, reply, stage.initial + 1)
    for other in (stage.mpe(script), dice.choice(stage.cpes(script))):
        wait_for(other, address, stage.initial + 1)


def unawaited(stage: Stage, script: Script) -> None:
    """The last thing that a CPE does, so that `stop` must wait."""
    start(script, drawn(stage, stage.ldm_flag()))
