# amaranth: UnusedElaboratable=no
"""Toy tiles that use all that the engine offers, and that keep a digest of all that they see."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import fifo, wiring
from amaranth.lib.wiring import In, Out

from waferlab.cosim.rtl.engine.kinds import Kind, Memory
from waferlab.hdl.lib.sram import SramPort

SIDES = ("west", "east", "south", "north")
LINK = wiring.Signature({"valid": Out(1), "data": Out(150)})  # more than one chunk
BUS = wiring.Signature({"valid": Out(1), "data": Out(9)})
CABLE = wiring.Signature({"valid": Out(1), "data": Out(32), "credit": Out(1)})
WIDE = {"rows": 24, "word_bytes": 32}
ODD = {"rows": 300, "word_bytes": 3}  # whose pages are no power of two
DRAM_LATENCY, DRAM_INTERVAL, CREDITS = 5, 2, 4


def stirred(digest, *values):
    bits = Cat(values)
    words = (bits[start : start + 32].rotate_left(start // 32) for start in range(0, len(bits), 32))
    return (digest.rotate_left(7) ^ 0x9E3779B9) + sum(words)


class Toy(wiring.Component):
    def __init__(self, links, **members):
        members |= {f"{name}_in": In(link) for name, link in links.items()}
        members |= {f"{name}_out": Out(link) for name, link in links.items()}
        super().__init__(members | {"seed": In(12), "asleep": Out(1), "digest": Out(32)})
        self.links = links

    def heard(self):
        """Whether anything arrives, and all that does."""
        ports = [getattr(self, f"{name}_in") for name in self.links]
        valid = Cat(port.valid for port in ports)
        return valid.any(), Cat(valid, *(Mux(port.valid, port.data, 0) for port in ports))


class Worker(Toy):
    """Sends and stores at random for a few cycles after reset, and again when a packet says so."""

    def __init__(self):
        super().__init__(
            dict.fromkeys(SIDES, LINK) | {"row": BUS, "column": BUS},
            wide=Out(SramPort(**WIDE)).array(2),
            odd=Out(SramPort(**ODD)),
            cycle=In(20),
            busy=Out(1),
        )

    def elaborate(self, platform):
        m = Module()
        energy, digest, reading = Signal(4, init=9), self.digest, Signal(3)
        (arrives, heard), banks = self.heard(), (*self.wide, self.odd)
        read = (Mux(reading[at], bank.read_data, 0) for at, bank in enumerate(banks))
        outputs = [getattr(self, f"{name}_out") for name in self.links]
        sending = Cat(port.valid for port in outputs).any()
        m.d.comb += self.busy.eq(energy != 0)
        m.d.comb += self.asleep.eq(~(self.busy | arrives | sending | reading.any()))
        with m.If(~self.asleep):
            m.d.sync += digest.eq(stirred(digest, heard, *read, self.seed, self.cycle))
        with m.If(self.busy):
            m.d.sync += energy.eq(energy - 1)
        with m.Elif(arrives & (digest[:2] == 0)):
            m.d.sync += energy.eq(digest[2:5])
        for at, port in enumerate(outputs):
            sends = self.busy & (digest[4 * at :][: 3 if at < len(SIDES) else 4] == 0)
            m.d.sync += [port.valid.eq(sends), port.data.eq(Mux(sends, digest.replicate(5), 0))]
        for at, bank in enumerate(banks):
            bits, writes = digest.rotate_right(9 * at), digest[20 + at]
            m.d.comb += [
                bank.enable.eq(self.busy & bits[30:].any()),
                bank.row.eq(Mux(bits[9], bits[:2], 21) * (13 if bank is self.odd else 1)),
                bank.write.eq(Mux(writes, bits | 1, 0)),
                bank.write_data.eq(Cat(digest, ~bits, self.cycle).replicate(4)),
            ]
            m.d.sync += reading[at].eq(bank.enable & ~writes)
        return m


class Dram(Toy):
    """An endpoint. It takes a request from the west every few cycles, and answers it later."""

    def __init__(self, rows):
        super().__init__(dict.fromkeys(SIDES, LINK), words=Out(SramPort(rows=rows, word_bytes=8)))

    def elaborate(self, platform):
        m = Module()
        request, words = self.west_in, self.words
        pause, reads = Signal(range(DRAM_INTERVAL)), Signal(DRAM_LATENCY)
        kept, (arrives, heard) = Signal(64), self.heard()
        m.d.comb += [
            words.enable.eq(request.valid & (pause == 0)),
            words.row.eq(request.data[8:10] << len(words.row) - 2),
            words.write.eq(Mux(request.data[10], 0xFF, 0)),
            words.write_data.eq(request.data[11:]),
            self.asleep.eq(~(arrives | pause.any() | reads.any() | self.west_out.valid)),
        ]
        m.d.sync += pause.eq(Mux(words.enable, DRAM_INTERVAL - 1, Mux(pause, pause - 1, 0)))
        m.d.sync += reads.eq(Cat(words.enable & ~request.data[10], reads))
        with m.If(reads[0]):
            m.d.sync += kept.eq(words.read_data)
        m.d.sync += [
            self.west_out.valid.eq(reads[-1]),
            self.west_out.data.eq(Mux(reads[-1], kept, 0)),
        ]
        with m.If(~self.asleep):
            m.d.sync += self.digest.eq(stirred(self.digest, heard, kept, self.seed))
        return m


class Bridge(Toy):
    """Sends the numbers up to 40 down a cable, and is slow to take what comes. Credits pace it."""

    def __init__(self):
        super().__init__({"west": LINK}, cable_in=In(CABLE), cable_out=Out(CABLE))

    def elaborate(self, platform):
        m = Module()
        m.submodules.queue = queue = fifo.SyncFIFO(width=32, depth=CREDITS)
        credits, sent, taken = Signal(3, init=CREDITS), Signal(6), Signal(12)
        dice, (arrives, heard), out = Signal(3), self.heard(), self.cable_out
        sends, takes = (credits != 0) & (sent != 40), queue.r_rdy & (dice == self.seed[:3])
        m.d.comb += [queue.w_en.eq(self.cable_in.valid), queue.w_data.eq(self.cable_in.data)]
        m.d.comb += queue.r_en.eq(takes)
        m.d.sync += [
            credits.eq(credits - sends + self.cable_in.credit),
            sent.eq(sent + sends),
            taken.eq(taken + Mux(takes, queue.r_data, 0)),
            dice.eq(dice + queue.r_rdy),
            out.valid.eq(sends),
            out.data.eq(Mux(sends, sent + 1, 0)),
            out.credit.eq(takes),
            self.west_out.valid.eq(takes),
            self.west_out.data.eq(Mux(takes, taken, 0)),
        ]
        moves = Cat(self.cable_in.valid, self.cable_in.credit, out.valid, out.credit)
        m.d.comb += self.asleep.eq(~(arrives | sends | queue.r_rdy | moves.any()))
        with m.If(~self.asleep):
            m.d.sync += self.digest.eq(stirred(self.digest, heard, moves, taken))
        return m


def faces(*names):
    return {name: (f"{name}_in", f"{name}_out") for name in names}


def dram_kind(rows):
    memories = [Memory(8 * rows, ["words"])]
    return Kind(lambda: Dram(rows), faces(*SIDES), ["seed"], memories, recipe=f"dram {rows}")


DRAM_ROWS = 64
KINDS = [
    Kind(
        Worker,
        faces(*SIDES, "row", "column"),
        fixed=["seed"],
        memories=[Memory(2 * 24 * 32, ["wide__0", "wide__1"]), Memory(300 * 3, ["odd"])],
        recipe="worker",
    ),
    dram_kind(DRAM_ROWS),
    Kind(Bridge, faces("west", "cable"), ["seed"], recipe="bridge"),
]
WORKER, DRAM, BRIDGE = range(3)
