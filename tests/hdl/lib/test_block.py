# amaranth: UnusedElaboratable=no
"""Ports, and the copies of a block. tests/cosim/rtl exports and simulates them."""

from amaranth.hdl import Fragment
from amaranth.lib.wiring import In, Out, Signature

from waferlab.firmware.layout import Layout
from waferlab.hdl.lib.block import Block, flat_ports
from waferlab.hdl.lib.component import struct

PAIR = Signature({"valid": Out(1), "ready": In(1)})
PINS = Signature({"pairs": In(PAIR).array(2), "trace": Out(7)})


def test_ports_get_flat_names_that_verilator_takes():
    found = {name: (flow, len(value)) for name, (flow, value) in flat_ports(PINS.create()).items()}
    assert found == {
        **{f"pairs__{at}__valid": (In, 1) for at in range(2)},
        **{f"pairs__{at}__ready": (Out, 1) for at in range(2)},
        "trace_port": (Out, 7),
    }


def test_a_copy_is_an_instance_that_leads_to_its_block_without_making_it():
    made = []
    block = Block("thing", PINS, lambda: made.append(1))
    instance = Fragment.get(copy := block.copy(), None)
    assert (instance.type, instance.type.block, made) == ("thing", block, [])
    directions = {name: "i" if flow == In else "o" for name, (flow, _) in flat_ports(copy).items()}
    assert {name: kind for name, (_, kind) in instance.ports.items()} == directions | {
        "clk": "i",
        "rst": "i",
    }


def test_a_struct_packs_as_its_layout_does():
    inner = Layout(low=3, high=6)
    outer = Layout(flag=1, inner=inner, tail=4)
    word = outer.pack(flag=1, inner=inner.pack(low=5, high=33), tail=9)
    fields = struct(outer).from_bits(word)
    assert (fields.flag, fields.inner.low, fields.inner.high, fields.tail) == (1, 5, 33, 9)
