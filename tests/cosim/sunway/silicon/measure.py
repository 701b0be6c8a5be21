"""Runs the loops of slave.c on the RTL of a whole core group."""

import enum
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from waferlab.cosim.sunway.device import Device
from waferlab.firmware.sunway.arch import SW26010
from waferlab.firmware.sunway.cores import Mode
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.program import Program

HERE = Path(__file__).parent
BUFFER_BYTES = 3072 * 8
Kind = enum.IntEnum(
    "Kind",
    "STREAM DIRECT LDM_COPY LDM_TRIAD LDM_TUNED_TRIAD FMA DIVIDE LOAD PING_PONG PUTS",
    start=0,
)


@dataclass(frozen=True)
class Probe:
    """As in probe.h."""

    kind: Kind
    rounds: int
    cpes: int = 1
    gets: int = 0
    puts: int = 0
    mode: Mode = Mode.PE
    size: int = 0
    block: int = 0
    gap: int = 0
    step: int = 0
    pitch: int = 0


@cache
def cycles(probe, arch=SW26010):
    program = Program(Floorplan(arch, 8, 8), [HERE / "host.c"], [HERE / "slave.c"])
    with Device(program, backend="tiled", lockstep=False, threads=1) as device:
        device.write("probe", np.array(astuple(probe), "<i4").tobytes())
        checked = probe.gets == 2 and not probe.gap
        if checked:
            b, c = np.random.default_rng(0).integers(99, size=(2, moved(probe) // 24)) * 1.0
            device.write("b", b.tobytes())
            device.write("c", c.tobytes())
        device.launch()
        if checked:
            assert device.read("a", b.nbytes) == (b + 3 * c).tobytes()
        return int.from_bytes(device.read("cycles"), "little")


def stream(gets, puts, size=BUFFER_BYTES, *, rounds=2, block=0, gap=0):
    """In each round the CPEs take neighbouring pieces of the arrays."""
    step = size + (size // block * gap if gap else 0)
    return Probe(Kind.STREAM, rounds, 64, gets, puts, Mode.PE, size, block, gap, step, 8 * step)


def broadcast(size=BUFFER_BYTES):
    return Probe(Kind.STREAM, 8, 64, 1, 0, Mode.BROADCAST, size, pitch=size // 8)


def dealt(mode, block):
    """Both modes leave the same bytes in each LDM: every eighth block of its row's piece."""
    size = min(32 * block, 8192)
    if mode == Mode.ROW:
        return Probe(Kind.STREAM, 1, 64, 1, 0, mode, 8 * size, block, 0, 0, 8 * size)
    return Probe(Kind.STREAM, 1, 64, 1, 0, mode, size, block, 7 * block, block, 8 * size)


def moved(probe):
    """The bytes that are read and written, as STREAM counts them."""
    if probe.kind != Kind.STREAM:
        return probe.rounds * BUFFER_BYTES * (2 if probe.kind == Kind.LDM_COPY else 3)
    askers = {Mode.PE: 64, Mode.ROW: 8, Mode.BROADCAST: 1}[probe.mode]
    return probe.rounds * askers * probe.size * (probe.gets + probe.puts)


def rate(probe, arch=SW26010):
    """In GB/s."""
    return moved(probe) / cycles(probe, arch) * arch.clock_mhz / 1000


def each(probe):
    """The cycles of one operation. A round has one direct load, or eight of anything else."""
    return cycles(probe) / probe.rounds / (1 if probe.kind == Kind.DIRECT else 8)
