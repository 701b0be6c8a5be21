"""Register communication: a CPE's queues for one bus, and its share in that bus's arbitration."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import MAX_SIDE, Arch
from waferlab.firmware.sunway.cores import EVERYONE
from waferlab.firmware.sunway.trace import WORD_BITS
from waferlab.hdl.lib.arbiter import one_hot_index
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import at_most_one, named, one_hot
from waferlab.hdl.sunway.ports import MessagePort

# Each field but `data` has a bit for each place on the bus.
MESSAGE_BUS = data.StructLayout(
    {
        "data": WORD_BITS,
        "sender": MAX_SIDE,
        "receivers": MAX_SIDE,
        "requests": MAX_SIDE,  # to send in the next cycle
        "full": MAX_SIDE,
        "nearly_full": MAX_SIDE,  # there is room for just one message
    }
)
COUNT_BITS = 6

_LEAST_CYCLES = 4  # the put's own, and one each to join the queue, to win the bus and to cross it
_PERIOD = 1000  # the cycles in which `message_rate` messages may go


class Messages(Component):
    """The bus is `seen`, and is the OR of what all its members have `shown`.

    There is no arbiter. Every member sees the same requests, and so knows whether it is the next
    after the last sender. The queue of a message's receiver has it in the cycle after it is sent.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "place": In(range(MAX_SIDE)),
                "port": In(MessagePort()),
                "shown": Out(MESSAGE_BUS),
                "seen": In(MESSAGE_BUS),
                "sending": Out(1),
                "arrival": Out(data.StructLayout({"valid": 1, "sender": range(MAX_SIDE)})),
                "unsent": Out(COUNT_BITS),
                "unread": Out(COUNT_BITS),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        own = named(m, "own", one_hot(self.place, MAX_SIDE))
        sender_rests = self._send(m, own)
        self._receive(m, own)
        m.d.comb += self.asleep.eq(sender_rests & ~self.port.take & ~self.seen.sender.any())
        m.d.sync += Assert(at_most_one(self.seen.sender), "two CPEs send on one bus")
        return m

    def _send(self, m: Module, own: Value) -> Value:
        """Returns whether it has nothing to do."""
        arch, port, seen = self._arch, self.port, self.seen
        # A target leaves its queue as the message wins the bus, and the word in the next cycle.
        words: Any = SyncFIFO(width=WORD_BITS, depth=arch.send_depth)
        targets: Any = SyncFIFO(width=len(port.target), depth=arch.send_depth)
        m.submodules.sent_words, m.submodules.targets = words, targets
        ripe, delay_is_empty = self._delayed(m, Mux(port.put, Cat(1, port.target), 0))
        m.d.comb += [
            words.w_en.eq(port.put),
            words.w_data.eq(port.sent),
            words.r_en.eq(self.sending),
            Cat(targets.w_en, targets.w_data).eq(ripe),
            port.room.eq(words.level + port.put < arch.send_depth),
            self.unsent.eq(words.level + port.put),
        ]

        debt = Signal(range(_PERIOD))  # which each message raises, and each cycle lowers
        stalled = Signal()  # a sender that cannot go withdraws, so that others may
        requests = named(m, "requests", targets.r_rdy & ~stalled & (debt < arch.message_rate))
        to_all = targets.r_data == EVERYONE
        wanted = named(m, "wanted", Mux(to_all, ~own, one_hot(targets.r_data[:-1], MAX_SIDE)))
        no_room = seen.full | seen.nearly_full & seen.receivers
        is_blocked = named(m, "is_blocked", targets.r_rdy & (wanted & no_room).any())
        wins = named(m, "wins", requests & ~is_blocked & self._has_turn(m, own))

        receivers = Signal(MAX_SIDE)
        m.d.comb += targets.r_en.eq(wins)
        m.d.sync += [stalled.eq(is_blocked), self.sending.eq(wins)]
        with m.If(wins):
            m.d.sync += [receivers.eq(wanted), debt.eq(debt + (_PERIOD - arch.message_rate))]
        with m.Elif(debt.any()):
            m.d.sync += debt.eq(Mux(debt > arch.message_rate, debt - arch.message_rate, 0))
        m.d.comb += self.shown.requests.eq(Mux(requests, own, 0))
        with m.If(self.sending):
            m.d.comb += [
                self.shown.data.eq(words.r_data),
                self.shown.sender.eq(own),
                self.shown.receivers.eq(receivers),
            ]
        m.d.sync += Assert(~port.put | words.w_rdy, "a put to a full queue")
        moves: Value = Cat(port.put, requests, debt, stalled != is_blocked)
        return delay_is_empty & ~moves.any()

    def _delayed(self, m: Module, put: Value) -> tuple[Value, Value]:
        """The `put` of some cycles ago, and whether there has been none since."""
        stages = self._arch.message_cycles - _LEAST_CYCLES
        delay = Signal(len(put) * stages)
        line = Cat(put, delay)
        if stages:
            with m.If(line.any()):
                m.d.sync += delay.eq(line)
        return line[-len(put) :], ~delay.any()

    def _has_turn(self, m: Module, own: Value) -> Value:
        """Whether no other request lies between the last sender and this place."""
        seen, last = self.seen, Signal(MAX_SIDE)
        with m.If(seen.sender.any()):
            m.d.sync += last.eq(seen.sender)
        latest = named(m, "latest", Mux(seen.sender.any(), seen.sender, last))
        ahead = named(m, "ahead", seen.requests & (latest ^ (-latest)[:MAX_SIDE]))
        chosen = named(m, "chosen", Mux(ahead.any(), ahead, seen.requests))
        return (chosen & -chosen & own).any()

    def _receive(self, m: Module, own: Value) -> None:
        depth, port, seen = self._arch.receive_depth, self.port, self.seen
        words: Any = SyncFIFO(width=WORD_BITS, depth=depth)
        m.submodules.received_words = words
        m.d.comb += [
            words.w_en.eq((seen.receivers & own).any()),
            words.w_data.eq(seen.data),
            words.r_en.eq(port.take),
            port.waiting.eq(words.r_rdy),
            port.oldest.eq(words.r_data),
            self.shown.full.eq(Mux(words.level == depth, own, 0)),
            self.shown.nearly_full.eq(Mux(words.level == depth - 1, own, 0)),
            self.arrival.valid.eq(words.w_en),
            self.arrival.sender.eq(one_hot_index(seen.sender)),
            self.unread.eq(words.level),
        ]
        m.d.sync += Assert(~words.w_en | words.w_rdy, "a message to a full queue")
