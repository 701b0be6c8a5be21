"""Tenstorrent's published measurements of a Wormhole, and the same experiments on our RTL."""

import random
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.device import Device
from waferlab.firmware.tensix.arch import WORMHOLE
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.memory_map import RESERVED_BYTES
from waferlab.firmware.tensix.program import KernelSpec, Program, Role, Source

PLAN = Floorplan(WORMHOLE, 8, 10)
RESULT, DATA, MIB = RESERVED_BYTES, RESERVED_BYTES + 64, 1 << 20
PLACEMENTS = 8


class Row(NamedTuple):
    """The worker (0, 0) times transfers to a worker, or to a bank of DRAM."""

    other: tuple[int, int] | int
    silicon: tuple[int, ...]  # cycles for each of SIZES
    writes: bool = False
    count: int = 1


# From tt-metal's noc_latencies.yaml.
SIZES = 64, 512, 2048, 8192, 65_536
ROWS = {
    "L1 read, same column": Row((0, 1), (205, 221, 286, 501, 2501)),
    "L1 read, neither": Row((1, 1), (293, 309, 366, 589, 2597)),
    "L1 write, same column": Row((0, 1), (206, 221, 278, 529, 2429), writes=True),
    "L1 write, neither": Row((1, 1), (296, 317, 369, 624, 2499), writes=True),
    "256 reads to a barrier": Row((1, 1), (6674, 6690, 18_811, 73_970, 584_644), count=256),
    "DRAM read": Row(0, (381, 405, 470, 893)),
}
OFFSET_ROWS = [*ROWS][:4]

# GB/s, which at 1 GHz is bytes a cycle. From tt-isa-documentation's page on DRAM tiles.
ONE_CHANNEL, WELL_PLACED = 22.2, 265.5
AT_RANDOM = {("reads", 0): 189.8, ("writes", 1): 154.5, ("reads", 1): 82.1, ("writes", 0): 56.5}


def open_chip():
    return Device(PLAN, backend="tiled", lockstep=False, threads=1)


def timed(device, others, size, *, writes=False, count=1, noc=0):
    """The cycles of the slowest worker, when each transfers to or from its other at once."""
    arguments, copies = {}, []
    for pe, other in others.items():
        if isinstance(other, int):
            (place, base), far = PLAN.bank(other), Memory("dram", other)
        else:
            place, base, far = PLAN.virtual(other), 0, Memory("l1", other)
        arguments[pe] = [*place, base + DATA, size, count]
        source, goal = (Memory("l1", pe), far) if writes else (far, Memory("l1", pe))
        data = random.Random(f"{pe} {device.cycles}").randbytes(size)
        device.poke([source], DATA, data)
        copies.append((goal, data))
    kernel = KernelSpec(
        source=Source(Path(__file__).with_name("timed.cpp")),
        role=Role.READER,
        workers=[*others],
        compile_args=[int(writes), RESULT, DATA],
        runtime_args=arguments,
        noc=noc,
    )
    device.launch(Program(PLAN.arch, PLAN.width, PLAN.height, [kernel]))
    assert all(device.peek(goal, DATA, size) == data for goal, data in copies)
    return max(int.from_bytes(device.peek(Memory("l1", pe), RESULT, 4), "little") for pe in others)


def latencies(device):
    """Each row's cycles, with no offset."""
    return {
        name: [
            timed(device, {(0, 0): row.other}, size, writes=row.writes, count=row.count)
            for size in SIZES[: len(row.silicon)]
        ]
        for name, row in ROWS.items()
    }


def offset(cycles):
    """What silicon adds, on average, to a single transfer of 64 bytes between workers."""
    return round(mean(ROWS[name].silicon[0] - cycles[name][0] for name in OFFSET_ROWS))


def errors(cycles):
    """Against silicon, by row and size, once the offset is added."""
    return {
        (name, size): (ours + offset(cycles)) / theirs - 1
        for name, row in ROWS.items()
        for size, ours, theirs in zip(SIZES, cycles[name], row.silicon, strict=False)
    }


def bandwidth(device, workers, size=MIB, **how):
    """Each worker has the bank of its number in the list."""
    return (
        size * len(workers) / timed(device, {pe: at for at, pe in enumerate(workers)}, size, **how)
    )


def beside_their_banks():
    """Each is the next place on NoC 0, so that no two streams share a link."""
    pes = {place: pe for pe, place in PLAN.workers.items()}
    return [pes[PLAN.following(PLAN.bank(bank)[0], 0, 0)] for bank in range(PLAN.arch.banks)]


def at_random(device, way, noc):
    """The bandwidth of each placement."""
    draws = (
        random.Random(seed).sample([*PLAN.workers], PLAN.arch.banks) for seed in range(PLACEMENTS)
    )
    return [bandwidth(device, each, MIB // 4, writes=way == "writes", noc=noc) for each in draws]
