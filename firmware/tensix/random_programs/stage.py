"""What the generator knows as it writes a launch.

A launch is a sequence of *acts*, each of which adds code to some cores. An act waits only for
earlier ones, so the launch cannot hang unless it is meant to. Data may be raced for freely, since
lockstep follows the RTL, but nothing that a core waits for depends on a race.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from waferlab.firmware.dice import Dice
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.arch import KIB, Arch
from waferlab.firmware.tensix.commands import Format, Src
from waferlab.firmware.tensix.cores import BUFFERS, DATA_CORES, PENDING_BITS, Core, Pending
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.random_programs.script import Script


class Regions:
    """The use of L1, which is the same in every worker. Each region is aligned to 32 bytes."""

    def __init__(self, dice: Dice, arch: Arch) -> None:
        sizes = (24 * KIB, 9 * KIB, 9 * KIB, KIB)
        spare = arch.l1_bytes - sum(sizes)
        at = first = dice.pick(0, spare, dice.randrange(0, spare // 8, 32))
        regions = [range(0)] * len(sizes)
        for index in dice.sample(range(len(sizes)), len(sizes)):
            regions[index] = range(at, at := at + sizes[index])
        # Nobody writes `constants`. Only its owner writes a data core's `own` region.
        self.constants, *self.own, self.flags = regions
        thirds = (self.constants[8 * KIB * n :][: 8 * KIB] for n in range(3))
        self.tiles = dict(zip((Format.BF16, Format.FP32, Format.BFP8), thirds, strict=True))
        # Anything may write `open`, and most do so in its part `busy`.
        self.open = range(first) if first == spare else range(at, arch.l1_bytes)
        last = len(self.open) - 12 * KIB
        self.busy = self.open[dice.pick(0, last, dice.randrange(0, last, 32)) :][: 12 * KIB]
        # Of each channel of DRAM.
        last = arch.dram_bytes - 12 * KIB
        self.dram = range(arch.dram_bytes)[dice.pick(0, last, dice.randrange(0, last, 32)) :][
            : 12 * KIB
        ]


class Hold(NamedTuple):
    """Bytes that a core must keep off until it has passed that barrier."""

    span: range
    barrier: int


def barrier_bits(pending: Pending, noc: int) -> int:
    return pending.value << PENDING_BITS * noc


@dataclass
class Mover:
    """A data core's transfers."""

    aim: tuple[int, int] = (0, 0)  # the operands of its last `noc.remote`
    landings: list[Hold] = field(default_factory=list)
    sources: list[Hold] = field(default_factory=list)
    owed: int = 0  # the barrier without which it may not stop


@dataclass
class Channel:
    """A circular buffer with one producer and one consumer."""

    handle: int
    capacity: int
    producer: Core
    consumer: Core
    pages: int = 0


@dataclass
class Engine:
    """The compute engine, once it has done all the commands so far."""

    whole: int
    wide: int
    full_banks: dict[Src, int] = field(default_factory=lambda: dict.fromkeys(Src, 0))
    written: list[int] = field(default_factory=list)  # the slots of the math queue's half
    committed: list[list[int]] = field(default_factory=list)  # likewise, oldest first


class Worker:
    def __init__(self, dice: Dice, floorplan: Floorplan, pe: PE, regions: Regions) -> None:
        self.dice, self.floorplan, self.pe, self.regions = dice, floorplan, pe, regions
        self.arch = floorplan.arch
        self.scripts: dict[Core, Script] = {}  # of the cores that are started
        self.movers = {role: Mover() for role in DATA_CORES}
        self.channels: list[Channel] = []
        self.free_buffers = dice.sample(range(BUFFERS), BUFFERS)
        self.engine = Engine(whole=dice.chance(0.25), wide=dice.chance(0.5))

    def script(self, *roles: Core) -> Script:
        """That of one of those cores, or of any."""
        role = self.dice.choice(roles or list(Core))
        if role not in self.scripts:
            self.scripts[role] = Script(self.dice, role)
        return self.scripts[role]


class Stage:
    def __init__(self, dice: Dice, floorplan: Floorplan, regions: Regions) -> None:
        self.dice, self.floorplan, self.regions = dice, floorplan, regions
        self.workers = [Worker(dice, floorplan, pe, regions) for pe in floorplan.workers]
        self.free_flags = dice.sample(regions.flags[::4], len(regions.flags) // 4)
        # The habits of this launch, which make some links and endpoints crowded.
        self.favourite = dice.choice(self.workers)
        self.crowding = dice.pick(0, 0.3, 0.9)
        self.noc_1_share = dice.pick(0.5, 0.5, 0.1, 0.9)
        self.long_share = dice.pick(0.05, 0.2, 0.6)


def overlap(a: range, b: range) -> bool:
    return max(a.start, b.start) < min(a.stop, b.stop)


def place_in(dice: Dice, region: range, size: int, step: int = 1, like: int = 0) -> int:
    """An address for `size` bytes that equals `like` modulo `step`. It is often near an end."""
    places = range(region.start + (like - region.start) % step, region.stop - size + 1, step)
    return dice.choice(dice.pick(places, places, places[:1], places[-1:], places[: 64 // step + 1]))
