"""The parameters of a Sunway chip, and its presets."""

from dataclasses import dataclass, replace
from typing import ClassVar

from waferlab.firmware.presets import NAME, Preset, one_of, power_of_two, span

MAX_SIDE = 8  # CPEs, so that a core group's fit in the bits of one register
MAX_GROUPS = 4  # on a chip
LANES = 4  # of floating-point arithmetic
KIB, MIB = 1 << 10, 1 << 20


@dataclass(frozen=True, kw_only=True)
class Arch(Preset):
    """The defaults are the SW26010's. docs/sunway/presets.md explains each field."""

    rules: ClassVar = {
        "name": NAME,
        "columns": span(1, MAX_SIDE),
        "rows": span(1, MAX_SIDE),
        "clock_mhz": span(1, 10_000),
        "code_bytes": power_of_two(64 * KIB, 16 * MIB),
        "load_cycles": span(2, 8),
        "multiply_cycles": span(2, 8),
        "fma_cycles": span(2, 16),
        "divide_bits": one_of(1, 2, 4),
        "ldm_bytes": power_of_two(16 * KIB, 512 * KIB),
        "send_depth": span(2, 16),
        "receive_depth": span(4, 32),
        "message_cycles": span(4, 32),
        "message_rate": span(100, 1000),
        "cache_bytes": power_of_two(KIB, 1024 * KIB),
        "cache_ways": one_of(1, 2, 4),
        "store_depth": span(2, 32),
        "memory_bytes": power_of_two(256 * MIB, 8192 * MIB),
        "dram_latency": span(2, 1000),
        "dram_read_rate": span(1000, 32_000),
        "dram_write_rate": span(1000, 32_000),
        "dram_read_to_write": span(0, 255),
        "dram_write_to_read": span(0, 255),
        "dram_batch": span(1, 255),
        "broadcast_rate": span(1000, 32_000),
        "dma_depth": power_of_two(2, 32),
        "dma_cycles": span(1, 255),
        "direct_cycles": span(1, 1000),
        "network_latency": span(1, 1_000_000),
        "network_rate": span(100, 1_000_000),
    }

    name: str = "sw26010"

    columns: int = 8
    rows: int = 8
    clock_mhz: int = 1450

    code_bytes: int = 4 * MIB
    load_cycles: int = 4
    multiply_cycles: int = 4
    fma_cycles: int = 7
    divide_bits: int = 2  # of a quotient or a root, that are found in a cycle

    ldm_bytes: int = 64 * KIB
    send_depth: int = 6
    receive_depth: int = 8
    message_cycles: int = 10  # from a put to its get
    message_rate: int = 429  # that one CPE sends on a bus in a thousand cycles

    cache_bytes: int = 256 * KIB
    cache_ways: int = 4
    store_depth: int = 8  # the MPE's requests that can wait in the controller

    # A rate is the bytes in a thousand cycles.
    memory_bytes: int = 8192 * MIB  # of a core group
    dram_latency: int = 80
    dram_read_rate: int = 19_610
    dram_write_rate: int = 16_920
    dram_read_to_write: int = 3  # idle cycles
    dram_write_to_read: int = 30
    dram_batch: int = 16  # transactions in one direction, while the other waits
    broadcast_rate: int = 4_920
    dma_depth: int = 16  # the transfers that a CPE can have in flight
    dma_cycles: int = 20  # to start one, or a block after a gap
    direct_cycles: int = 84  # from one direct access to the next

    network_latency: int = 1450  # between chips, where a timed model stands in for RTL
    network_rate: int = 5_500


SW26010 = Arch()
SMALL = replace(
    SW26010,
    name="sw26010-small",
    columns=4,
    rows=4,
    code_bytes=MIB,
    load_cycles=2,
    multiply_cycles=2,
    fma_cycles=3,
    send_depth=2,
    receive_depth=4,
    message_cycles=4,
    cache_bytes=4 * KIB,
    cache_ways=2,
    store_depth=5,
    memory_bytes=1024 * MIB,
    dram_latency=6,
    dram_write_to_read=5,
    dram_batch=3,
    dma_depth=2,
    dma_cycles=4,
    direct_cycles=10,
    network_latency=200,
)
PRESETS = (SW26010, SMALL)
