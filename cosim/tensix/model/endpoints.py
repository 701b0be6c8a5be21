"""Where a NoC meets a worker's L1, or a DRAM port.

A `block` is the most that one packet may carry, and is aligned at the receiver.
"""

from collections import deque
from collections.abc import Callable

from waferlab.cosim.riscv.operations import WORD_MASK
from waferlab.cosim.tensix.model.memory import Ram, Write, word_at
from waferlab.cosim.tensix.model.network import Packet, Route
from waferlab.cosim.tensix.model.transfers import Request
from waferlab.firmware.tensix.cores import DATA_CORES, Pending
from waferlab.firmware.tensix.flits import READ_REQUEST, Kind, Transfer
from waferlab.firmware.tensix.floorplan import Place

Send = Callable[[Packet], None]

_READS, _UNSENT, _ACKS, _ATOMICS = map(int, Pending)
_ANSWERS = {Kind.WRITE: Kind.WRITE_ACK, Kind.ADD: Kind.ADD_ACK}


class Stream:
    """Bytes that are being sent, as packets like `first`."""

    def __init__(self, first: Packet, source: int, length: int) -> None:
        self.first, self._address = first, first.address
        self.source, self.end = source, source + length  # of what is still to be read

    def next_size(self, block: int) -> int:
        return min(self.end - self.source, block - self._address % block)

    def next_packet(self, memory: Ram, block: int) -> Packet:
        address, size = self._address, self.next_size(block)
        data = memory[self.source : self.source + size]
        self.source, self._address = self.source + size, address + size
        last = self.first.last and self.source == self.end
        return self.first._replace(address=address, data=data, last=last)


class Endpoint:
    """Serves requests. A DRAM port does no more than that."""

    def __init__(self, place: Place, memory: Ram, write: Write, send: Send) -> None:
        self.place, self.memory, self._write, self._send = place, memory, write, send
        self.answers: deque[Stream] = deque()
        self.writes: deque[Packet] = deque()  # and ADDs

    def receive(self, packet: Packet) -> None:
        if packet.kind is Kind.READ:
            landing, length = READ_REQUEST.unpack(int.from_bytes(packet.data, "little"))
            first = self._response(Kind.DATA, packet)._replace(address=landing, last=True)
            self.answers.append(Stream(first, packet.address, length))
        else:
            self.writes.append(packet)

    def answer(self, block: int) -> None:
        """Send the next DATA of the oldest READ."""
        stream = self.answers[0]
        self._send(stream.next_packet(self.memory, block))
        if stream.source == stream.end:
            self.answers.popleft()

    def store(self) -> None:
        """Carry out the oldest WRITE or ADD."""
        packet = self.writes.popleft()
        data = packet.data
        if packet.kind is Kind.ADD:
            total = word_at(self.memory, packet.address) + int.from_bytes(data, "little")
            data = (total & WORD_MASK).to_bytes(4, "little")
        self._write(packet.address, data)
        if packet.last:
            self._send(self._response(_ANSWERS[packet.kind], packet))

    def _response(self, kind: Kind, request: Packet) -> Packet:
        asker = request.route.source
        route = Route(request.route.noc, self.place, asker, asker)
        return Packet(kind, route, request.core, pc=request.pc)


class Interface(Endpoint):
    """A worker's, on one NoC. It also starts transfers, and counts their responses."""

    def __init__(self, place: Place, memory: Ram, write: Write, send: Send) -> None:
        super().__init__(place, memory, write, send)
        self.unsent: dict[int, Stream] = {}  # by core
        self.landings: deque[Packet] = deque()
        self._awaited = [dict.fromkeys((_READS, _ACKS, _ATOMICS), 0) for _ in DATA_CORES]

    def pending(self, core: int) -> int:
        counted = sum(bit for bit, count in self._awaited[core].items() if count)
        return counted | _UNSENT * (core in self.unsent)

    def is_busy_for(self, request: Request) -> bool:
        return request.transfer is not Transfer.READ and request.core in self.unsent

    def start(self, request: Request) -> None:
        if not request.receivers:
            return
        transfer, awaited = request.transfer, self._awaited[request.core]
        kind = Kind.WRITE if transfer is Transfer.PUT else Kind[transfer.name]
        packet = Packet(kind, request.route, request.core, request.remote, pc=request.pc)
        if transfer is Transfer.READ:
            awaited[_READS] += 1
            wanted = READ_REQUEST.pack(landing=request.local, length=request.length)
            self._send(packet._replace(data=wanted.to_bytes(READ_REQUEST.width // 8, "little")))
            return
        if not request.posted:
            awaited[_ATOMICS if kind is Kind.ADD else _ACKS] += request.receivers
            packet = packet._replace(last=True)
        if transfer is Transfer.WRITE:
            self.unsent[request.core] = Stream(packet, request.local, request.length)
        else:
            self._send(packet._replace(data=request.local.to_bytes(4, "little")))

    def send_source(self, core: int, block: int) -> None:
        """Send the next WRITE of that core's transfer."""
        stream = self.unsent[core]
        self._send(stream.next_packet(self.memory, block))
        if stream.source == stream.end:
            del self.unsent[core]

    def receive(self, packet: Packet) -> None:
        if packet.kind is Kind.DATA:
            self.landings.append(packet)
        elif packet.kind in _ANSWERS.values():
            self._awaited[packet.core][_ACKS if packet.kind is Kind.WRITE_ACK else _ATOMICS] -= 1
        else:
            super().receive(packet)

    def land(self) -> None:
        """Write the oldest DATA."""
        packet = self.landings.popleft()
        self._write(packet.address, packet.data)
        self._awaited[packet.core][_READS] -= packet.last
