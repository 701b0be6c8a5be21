"""Puts acts together into launches."""

from dataclasses import dataclass

import numpy as np

from waferlab.firmware.dice import Dice
from waferlab.firmware.grid import PE
from waferlab.firmware.riscv.rv32 import RV32IM
from waferlab.firmware.tensix.commands import Format, Function, Op, Shape
from waferlab.firmware.tensix.cores import COMPUTE_CORES, INSTRUCTIONS, Core
from waferlab.firmware.tensix.floorplan import NOCS, Floorplan
from waferlab.firmware.tensix.random_programs import buffers, compute, scalar, transfers, vector
from waferlab.firmware.tensix.random_programs.data import patches
from waferlab.firmware.tensix.random_programs.mistakes import MISTAKES, Act
from waferlab.firmware.tensix.random_programs.script import Code
from waferlab.firmware.tensix.random_programs.stage import Regions, Stage, Worker

_MISTAKEN = 0.6  # the share of programs in whose last launch some workers make a mistake
_THEMES: tuple[dict[Act, float], ...] = (
    {scalar.scalar_code: 5, scalar.small_things: 2, scalar.every_instruction: 0.4},
    {buffers.pages: 4, buffers.crowd: 0.4},
    {
        transfers.read: 3,
        transfers.write: 3,
        transfers.words: 1.5,
        transfers.signal: 2,
        transfers.some_barrier: 1,
        transfers.touch_own: 3,
        transfers.beside_source: 0.7,
    },
    {
        compute.matrix_work: 3,
        compute.hand_to_packer: 2,
        vector.vector_work: 1.3,
        vector.cancellation: 0.25,
    },
)
_REACHES = {"read": ("worker", "dram"), "add": ("worker", "multicast")}
_SHAPED = (Op.MATMUL, Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.COPY, Op.MAX)

# What the programs' notes should reach, by kind.
GOALS = {
    "instructions": [
        each.name
        for each in (*RV32IM, *INSTRUCTIONS)
        if each.name not in (*scalar.HALTING, "fault")
    ],
    "commands": [op.name for op in Op],
    "formats": [f"unpack {f.name}" for f in Format] + [f"pack {f.name}" for f in list(Format)[:3]],
    "shapes": [f"{op.name} {s.name}" for op in _SHAPED for s in Shape if s or op is not Op.MAX],
    "functions": [function.name for function in Function],
    "transfers": [
        f"{name} {reach} {noc}"
        for name in ("read", "write", "put", "add")
        for reach in _REACHES.get(name, ("worker", "dram", "multicast"))
        for noc in range(NOCS)
    ],
}


@dataclass(frozen=True)
class Launch:
    """Unless it `is_mistaken`, every core must stop. The host resumes any that waits in `host`."""

    code: dict[tuple[PE, Core], Code]
    is_mistaken: bool


@dataclass(frozen=True)
class RandomProgram:
    """The host writes `l1` and `dram` first, and clears `regions.flags` before each launch."""

    regions: Regions
    l1: dict[tuple[PE, int], bytes]  # by worker and address
    dram: list[bytes]  # for `regions.dram`, by bank
    launches: list[Launch]


def random_program(floorplan: Floorplan, seed: int) -> RandomProgram:
    dice, rng = Dice(f"tensix {seed}"), np.random.default_rng(seed)
    regions = Regions(dice, floorplan.arch)
    filled = [*regions.tiles.items(), (dice.pick(Format.BF16, Format.FP32), regions.busy)]
    l1 = {(pe, r.start): patches(rng, fmt, len(r)) for pe in floorplan.workers for fmt, r in filled}
    for pe in floorplan.workers:
        l1 |= {(pe, own.start): rng.bytes(len(own)) for own in regions.own}
    dram = [rng.bytes(len(regions.dram)) for _ in range(floorplan.arch.banks)]
    acts = dice.pick((24,), (24,), (10, 16))
    launches = [
        _launch(
            Stage(dice, floorplan, regions), count, count == acts[-1] and dice.chance(_MISTAKEN)
        )
        for count in acts
    ]
    return RandomProgram(regions, l1, dram, launches)


def _launch(stage: Stage, acts: int, is_mistaken: bool) -> Launch:
    """`acts` is for each worker."""
    dice = stage.dice
    weights: dict[Act, float] = {}
    for theme in _THEMES:
        share = dice.pick(0.1, 1, 1, 1, 4)
        weights |= {act: share * weight for act, weight in theme.items()}
    for _ in range(acts * len(stage.workers)):
        dice.weighted(weights)(stage, dice.choice(stage.workers))
    # Last, since a worker that halts holds up whoever waits for it.
    for worker in stage.workers:
        compute.pack_the_rest(worker)
        if is_mistaken and dice.chance(0.8):
            dice.weighted(MISTAKES)(stage, worker)
    for worker in stage.workers:
        _end(worker)
    code = {
        (worker.pe, role): script.placed(worker.arch.code_bytes)
        for worker in stage.workers
        for role, script in worker.scripts.items()
    }
    return Launch(code, is_mistaken)


def _end(worker: Worker) -> None:
    for role, script in worker.scripts.items():
        if role not in COMPUTE_CORES and worker.movers[role].owed:
            transfers.barrier(worker, script, worker.movers[role].owed)
        elif role in COMPUTE_CORES and worker.dice.chance(0.5):
            script.call("drain")
        script.call("stop")
