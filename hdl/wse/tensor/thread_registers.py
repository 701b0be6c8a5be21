"""The registers that describe each thread's latest instruction."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.instructions import Wavelets
from waferlab.firmware.wse.registers import THREAD_CHANNELS, THREAD_OPERANDS
from waferlab.hdl.lib.component import struct
from waferlab.hdl.wse.tensor.context import FIFO_OPERANDS, Place, color_bits, plan_layout

ARRAYS = ("thread_pc", "thread_left", "thread_colors", "thread_length", "thread_queues")


def record_layout(arch: Arch) -> data.StructLayout:
    """What the arrays show of a launch, in the fewest bits. Zeros show as zeros."""
    plan = plan_layout(arch)
    fifo_bits, fifos = plan["dest"].shape["fifo"].width, int(arch.fifos > 0)
    return data.StructLayout(
        {
            "pc": 16,
            "length": 17,  # the top bit is set if there are more
            "colors": data.ArrayLayout(color_bits(arch), len(THREAD_CHANNELS.fields)),
            "dest": max(plan["queue"].width, fifo_bits),
            "dest_is_fifo": fifos,
            "src1": fifo_bits,
            "src1_is_fifo": fifos,
            "packed": len(THREAD_CHANNELS.fields) * arch.wavelet_modes,
            "endless": 1,
        }
    )


def record_of(m: Module, arch: Arch, launch: Any) -> Signal:
    plan, length = launch.plan, launch.progress.left
    record: Any = Signal(record_layout(arch))
    roles = THREAD_CHANNELS.fields
    m.d.comb += [
        record.pc.eq(plan.pc),
        record.length.eq(Cat(length[:16], length[16:].any())),
        record.colors.eq(Cat(launch.color if n == "dest" else plan[n].color for n in roles)),
        record.dest.eq(plan.queue),
        record.packed.eq(Cat(plan[name].wavelets == Wavelets.PACKED for name in roles)),
        record.endless.eq(plan.endless),
    ]
    for name in FIFO_OPERANDS if arch.fifos else ():
        with m.If(plan[name].place == Place.FIFO):
            m.d.comb += [record[name].eq(plan[name].fifo), record[f"{name}_is_fifo"].eq(1)]
    return record  # type: ignore[no-any-return]


def words_of(m: Module, record: Any, left: Value) -> dict[str, Value]:
    """The word of each of `ARRAYS`."""
    places: Any = Signal(struct(THREAD_OPERANDS))
    m.d.comb += [places[name].eq(record[name]) for name in THREAD_OPERANDS.fields]
    return {
        "thread_pc": record.pc,
        "thread_left": _at_most_a_halfword(left),
        "thread_length": _at_most_a_halfword(record.length),
        "thread_colors": Cat(map(_whole_color, record.colors)),
        "thread_queues": places,
    }


def _at_most_a_halfword(count: Value) -> Value:
    return Mux(count[16:].any(), Const(0xFFFF), count[:16])


def _whole_color(color: Value) -> Value:
    return Cat(color, color.all().replicate(COLOR_BITS - len(color)))
