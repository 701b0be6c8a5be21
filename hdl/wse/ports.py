"""The ports of the router and of the tile."""

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMPASS, COORDINATE_BITS, WAVELET
from waferlab.firmware.wse.trace import PROBE, trace_layout
from waferlab.hdl.lib.component import struct
from waferlab.hdl.lib.sram import SramPort

CYCLE_BITS = 48

Wavelet = struct(WAVELET)


class Link(wiring.Signature):
    """One way between two routers, as the sender sees it. Each end drives it from registers alone.

    The vectors have a bit for each color. `room1` and `room2` say that the receiver will have
    room for at least one, and at least two, wavelets after this cycle's pop. The sender may push a
    color in the next cycle if that room exceeds what it pushes of that color in this one.
    `pending` marks the colors that it wants to send, so that a receiver can choose among senders.
    After a control wavelet, the sender pushes nothing of that color for one cycle.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "wavelet": Out(Wavelet),
                "pending": Out(arch.colors),
                "room1": In(arch.colors),
                "room2": In(arch.colors),
            }
        )


class Ramp(wiring.Signature):
    """One way between a router and its own engine, as the sender sees it.

    `ready` comes from the receiver's registers. The sender pushes only a color that is ready, and
    the receiver takes it in that cycle. `pending` is as on a `Link`. `advance`, on the way up
    only, marks a data wavelet that advances this router's switch as it is dropped.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "wavelet": Out(Wavelet),
                "advance": Out(1),
                "pending": Out(arch.colors),
                "ready": In(arch.colors),
            }
        )


class RegisterPort(wiring.Signature):
    """An array of 16-bit registers. `read_data` follows `index` within the cycle."""

    def __init__(self) -> None:
        super().__init__(
            {"index": Out(6), "write": Out(1), "write_data": Out(16), "read_data": In(16)}
        )


def link_members(arch: Arch) -> dict[str, wiring.Member]:
    """`west_in`, `west_out` and so on."""
    return {
        f"{side.name.lower()}_{way}": flow(Link(arch))
        for side in COMPASS
        for way, flow in (("in", In), ("out", Out))
    }


def tile_signature(arch: Arch, *, trace: bool, probe: bool = False) -> wiring.Signature:
    members = link_members(arch) | {
        "x": In(COORDINATE_BITS),
        "y": In(COORDINATE_BITS),
        "edges": In(len(COMPASS)),  # a bit for each side without a neighbour
        "cycle": In(CYCLE_BITS),
        "hold": In(1),  # start no task
        "banks": Out(SramPort(rows=arch.bank_rows, word_bytes=arch.word_bytes)).array(arch.banks),
        "asleep": Out(1),
        "busy": Out(1),
        "halted": Out(1),
    }
    if trace:
        members["trace"] = Out(struct(trace_layout(arch)))
    if probe:
        members["probe"] = Out(struct(PROBE))
    return wiring.Signature(members)
