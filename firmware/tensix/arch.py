"""The parameters of a Tensix chip, and its presets."""

from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import ClassVar

from waferlab.firmware.errors import InputError
from waferlab.firmware.presets import NAME, Preset, Rule, one_of, power_of_two, span

MAX_SIDE = 16  # places, so that a coordinate fits 4 bits
DRAM_PORTS = 3  # the places at which one group of channels meets the NoCs
DRAM_CHANNELS = 2  # in a group
KIB = 1024


def _numbers(text: str, below: int, *, rising: bool = False) -> Rule:
    def holds(values: tuple[int, ...]) -> bool:
        if not values or not all(type(each) is int and 0 <= each < below for each in values):
            return False
        return not rising or all(a < b for a, b in pairwise(values))

    return Rule(tuple, f"a list of {text} from 0 to {below - 1}", holds)


@dataclass(frozen=True, kw_only=True)
class Arch(Preset):
    """The defaults are Wormhole's. docs/tensix/presets.md explains each field."""

    rules: ClassVar = {
        "name": NAME,
        "columns": span(2, MAX_SIDE),
        "rows": span(2, MAX_SIDE),
        "worker_columns": _numbers("rising columns", MAX_SIDE, rising=True),
        "worker_rows": _numbers("rising rows", MAX_SIDE, rising=True),
        "dram_columns": _numbers("columns", MAX_SIDE),
        "dram_rows": _numbers("rows", MAX_SIDE),
        "bank_ports": _numbers("ports", DRAM_PORTS),
        "dram_bytes": power_of_two(64 * KIB, 1 << 30),
        "dram_latency": span(2, 1000),
        "dram_rate": span(1000, 32_000),
        "hop_cycles": span(2, 32),
        "interface_cycles": span(2, 32),
        "channel_flits": power_of_two(2, 64),
        "issue_cycles": span(1, 64),
        "l1_bytes": Rule(
            int,
            "a whole number of KiB, from 64 KiB to 4 MiB",
            lambda value: 64 * KIB <= value <= 4096 * KIB and not value % KIB,
        ),
        "l1_banks": one_of(4, 8, 16, 32),
        "l1_load_cycles": span(3, 32),
        "narrow_write_cycles": span(1, 8),
        "code_bytes": power_of_two(16 * KIB, 1024 * KIB),
        "ram_bytes": power_of_two(8 * KIB, 256 * KIB),
        "queue_depth": power_of_two(2, 64),
        "unpack_words": span(4, 8),
        "matrix_rows": one_of(1, 2, 4, 8),
        "matrix_latency": span(2, 8),
        "sum_erratum": one_of(0, 1),
        "vector_lanes": one_of(16, 32),
    }

    name: str = "wormhole"

    columns: int = 10
    rows: int = 12
    worker_columns: tuple[int, ...] = (1, 2, 3, 4, 6, 7, 8, 9)
    worker_rows: tuple[int, ...] = (1, 2, 3, 4, 5, 7, 8, 9, 10, 11)

    dram_columns: tuple[int, ...] = (0, 0, 5, 5, 5, 5)  # one for each group
    dram_rows: tuple[int, ...] = (0, 1, 11, 5, 6, 7, 0, 1, 11, 2, 9, 10, 3, 4, 8, 5, 6, 7)
    bank_ports: tuple[int, ...] = (2, 1, 0, 2, 1, 2, 0, 1, 2, 0, 0, 2)  # the one that kernels use
    dram_bytes: int = 1 << 30  # in a channel
    dram_latency: int = 87
    dram_rate: int = 22_200  # a channel's bytes in a thousand cycles

    hop_cycles: int = 9
    interface_cycles: int = 5
    channel_flits: int = 16  # the buffer of a virtual channel
    issue_cycles: int = 17  # for which a core is held as it starts a transfer

    l1_bytes: int = 1464 * KIB
    l1_banks: int = 16
    l1_load_cycles: int = 8
    narrow_write_cycles: int = 5
    code_bytes: int = 128 * KIB  # of each core
    ram_bytes: int = 32 * KIB  # likewise

    queue_depth: int = 32
    unpack_words: int = 5  # of 16 bytes, that both unpackers together read in a cycle
    matrix_rows: int = 8  # of 16 results, in a cycle
    matrix_latency: int = 5
    sum_erratum: int = 0  # whether to make silicon's rare mistake in an FP32 sum
    vector_lanes: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        groups = len(self.dram_columns)
        for name, each in (("dram_rows", DRAM_PORTS), ("bank_ports", DRAM_CHANNELS)):
            if len(getattr(self, name)) != each * groups:
                raise InputError(f"{name} must have {each} numbers for each of dram_columns")
        for side in ("columns", "rows"):
            for name in (f"worker_{side}", f"dram_{side}"):
                if max(getattr(self, name)) >= getattr(self, side):
                    raise InputError(f"{name} must lie within the {getattr(self, side)} {side}")
        taken = set(product(self.worker_columns, self.worker_rows))
        for port, y in enumerate(self.dram_rows):
            if (place := (self.dram_columns[port // DRAM_PORTS], y)) in taken:
                raise InputError(f"dram_rows puts a DRAM port at {place}, which is taken")
            taken.add(place)

    @property
    def banks(self) -> int:
        """The DRAM's channels."""
        return len(self.bank_ports)


WORMHOLE = Arch()
SMALL = replace(
    WORMHOLE,
    name="wormhole-small",
    columns=4,
    rows=4,
    worker_columns=(1, 2, 3),
    worker_rows=(0, 1, 3),
    dram_columns=(0,),
    dram_rows=(0, 1, 3),
    bank_ports=(0, 2),
    dram_bytes=16 << 20,
    dram_latency=10,
    hop_cycles=2,
    interface_cycles=2,
    channel_flits=4,
    issue_cycles=2,
    l1_bytes=512 * KIB,
    l1_banks=4,
    l1_load_cycles=4,
    narrow_write_cycles=2,
    code_bytes=64 * KIB,
    queue_depth=4,
    matrix_rows=1,
    matrix_latency=2,
    vector_lanes=16,
)
PRESETS = (WORMHOLE, SMALL)
