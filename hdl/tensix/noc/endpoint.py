"""What a worker's interface and a DRAM port have in common: they take requests, and answer."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.layout import Layout
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.flits import (
    CLASSES,
    FLIT,
    FLIT_BYTES,
    MAX_TRANSFER,
    READ_REQUEST,
    Class,
    Kind,
)
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.delays import LateQueue, delayed
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.tensix.ports import Link

LENGTH_BITS = MAX_TRANSFER.bit_length()

# A flit is its data, and then this.
HEADER = struct(Layout(**{name: bits for name, bits in FLIT.widths.items() if name != "data"}))
READ = data.StructLayout({"data": struct(READ_REQUEST), "header": HEADER})
# A flit that is yet to be sent. Its data comes from `address` in a memory, or else is `immediate`.
OFFER = data.StructLayout(
    {"header": HEADER, "address": 32, "immediate": READ_REQUEST.width, "from_memory": 1}
)


def lower_channel(class_: Class) -> int:
    return 2 * class_


def flit_size(m: Module, address: Value, length: Value) -> Value:
    """How many of `length` bytes from `address` lie in its block."""
    room = named(m, "room", (FLIT_BYTES - address[:5])[:6])
    return named(m, "size", Mux(length < room, length[:6], room))


def byte_mask(offset: Value, size: Value) -> Value:
    """A bit for each of a flit's bytes that counts."""
    ones = Const(-1, FLIT_BYTES).as_unsigned()
    return (~(ones << size)[:FLIT_BYTES] << offset)[:FLIT_BYTES]


def reply(header: Any, request: Any, kind: Any, *, x: Value, y: Value) -> list[Any]:
    """Statements that address a response from the place (x, y)."""
    return [
        Cat(header.x, header.start_x).eq(request.source_x.replicate(2)),
        Cat(header.y, header.start_y).eq(request.source_y.replicate(2)),
        header.source_x.eq(x),
        header.source_y.eq(y),
        header.kind.eq(kind),
        header.core.eq(request.core),
    ]


def watch(trace: Any, **links: Any) -> list[Any]:
    """Statements that show each link in the field of its name."""
    return [
        trace[name][member].eq(getattr(link, member))
        for name, link in links.items()
        for member in ("valid", "flit")
    ]


class Inbox(Component):
    """The buffers at an endpoint, for the `classes` that can reach it.

    A flit is offered in time for its answer to be on a link `interface_cycles` after it was.
    """

    def __init__(self, arch: Arch, classes: Sequence[Class]) -> None:
        self._arch, self._classes = arch, classes
        super().__init__(
            {
                "link": In(Link()),
                "reads": Out(stream.Signature(READ)),
                "writes": Out(stream.Signature(struct(FLIT))),
                "responses": Out(stream.Signature(struct(FLIT))),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, link, latency = Module(), self.link, self._arch.interface_cycles - 1
        flit, resting, taken = Value.cast(link.flit), [], []
        for class_ in self._classes:
            output = getattr(self, class_.name.lower())
            queue = LateQueue(
                output.payload.shape(), depth=self._arch.channel_flits, latency=latency
            )
            m.submodules[f"{class_.name.lower()}_queue"] = queue
            short = Cat(flit[: READ_REQUEST.width], flit[-HEADER.size :])
            m.d.comb += [
                queue.i.valid.eq(link.valid & (link.channel == lower_channel(class_))),
                queue.i.payload.eq(short if class_ is Class.READS else flit),
            ]
            wiring.connect(m, queue.o, wiring.flipped(output))
            resting.append(queue.asleep)
            taken.append(output.valid & output.ready)
        credits = delayed(m, "credits", Cat(taken), latency)
        m.d.comb += [
            Cat(link.credit[lower_channel(each)] for each in self._classes).eq(credits.value),
            self.asleep.eq(Cat(resting).all() & ~credits.moving),
        ]
        is_expected = any_of(
            (link.flit.kind == kind) & (link.channel == lower_channel(class_))
            for kind, class_ in CLASSES.items()
            if class_ in self._classes
        )
        m.d.sync += Assert(is_expected | ~link.valid, "a flit comes on the wrong channel")
        return m


class Responder(Component):
    """Offers the DATA flits of each READ, with no gap between one READ and the next."""

    def __init__(self) -> None:
        super().__init__(
            {
                "x": In(4),
                "y": In(4),
                "i": In(stream.Signature(READ)),
                "o": Out(stream.Signature(OFFER)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, request, offer = Module(), self.i.payload, self.o.payload
        done = Signal(LENGTH_BITS)
        left = named(m, "left", (request.data.length - done)[:LENGTH_BITS])
        landing = named(m, "landing", (request.data.landing + done)[:32])
        size = flit_size(m, landing, left)
        m.d.comb += self.o.valid.eq(self.i.valid)
        with m.If(self.i.valid):
            m.d.comb += [
                *reply(offer.header, request.header, Kind.DATA, x=self.x, y=self.y),
                offer.header.address.eq(landing),
                offer.header.size.eq(size),
                offer.header.last.eq(size == left),
                offer.address.eq(request.header.address + done),
                offer.from_memory.eq(1),
            ]
            with m.If(self.o.ready):
                m.d.comb += self.i.ready.eq(offer.header.last)
                m.d.sync += done.eq(Mux(offer.header.last, 0, done + size))
            m.d.sync += Assert(left != 0, "a READ asks for no bytes")
        return m
