"""The host port: packets in, accesses and wavelets out.

Lockstep may give it any number of words ahead, since the RTL's buffers are the RTL's business.
Left to itself it takes a word only when it could deal with it, which is the least that any
hardware would do.
"""

from collections import defaultdict, deque

from waferlab.cosim.wse.model.memory import ADDRESS_MASK, Transfer
from waferlab.cosim.wse.model.router import Router
from waferlab.cosim.wse.model.wavelet import Origin, Wavelet
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import HEADER, RAMP, READ_REPLY, REPLY, SPAN, Command

_WRITE_SIZES: dict[int, int] = {Command.WRITE16: 2, Command.WRITE32: 4}


class _Packets:
    """Where one color is in its current packet."""

    def __init__(self, x: int) -> None:
        self._x = x
        self.awaits_span = False
        self.selected = False  # whether this PE is among the packet's columns
        self.action = 0
        self.address = 0
        self.words_left = 0

    def is_word(self, payload: int) -> bool:
        """Follow one wavelet, and say whether it is a word rather than a header or a span."""
        if self.words_left:
            self.words_left -= 1
            return True
        if self.awaits_span:
            self.address, self.words_left = SPAN.unpack(payload)
        else:
            first_x, last_x, self.action = HEADER.unpack(payload)
            self.selected = first_x <= self._x <= last_x
        self.awaits_span = not self.awaits_span
        return False

    def next_address(self, size: int) -> int:
        address = self.address & -size
        self.address = address + size & ADDRESS_MASK
        return address


class HostPort:
    def __init__(self, arch: Arch, x: int, router: Router) -> None:
        self._arch, self._x, self._router = arch, x, router
        self._commands, self._streams = _Packets(x), _Packets(x)
        self.transfers: deque[Transfer] = deque()
        self.streamed_in: list[Wavelet] = []
        self.replies: dict[int, list[Wavelet]] = defaultdict(list)  # each source keeps its order

    def outgoing(self) -> list[list[Wavelet]]:
        """The queues that have a wavelet for the router."""
        return [queue for queue in (self.streamed_in, *self.replies.values()) if queue]

    def accepts(self, color: int) -> bool:
        if color == self._arch.command_color:
            return not self.transfers
        if color == self._arch.stream_color:
            if self.streamed_in:
                return False
            delivers = self._streams.words_left and self._stream_is_ours()
            return not delivers or self._router.accepts(self._streams.action, RAMP)
        return color == self._arch.reply_color or not any(self.replies.values())

    def take(self, wavelet: Wavelet) -> None:
        if wavelet.color == self._arch.command_color:
            self._command(wavelet.payload)
        elif wavelet.color == self._arch.stream_color:
            if self._streams.is_word(wavelet.payload) and self._stream_is_ours():
                self.streamed_in.append(Wavelet(wavelet.payload, self._streams.action))
        elif wavelet.color != self._arch.reply_color:
            self._reply(wavelet.color, wavelet.payload & 0xFFFF, wavelet.origin)
            self._reply(wavelet.color, wavelet.payload >> 16, wavelet.origin)

    def can_transfer(self) -> bool:
        if not self.transfers:
            return False
        return self.transfers[0].value is not None or not any(self.replies.values())

    def answer(self, value: int) -> None:
        """Reply to a read."""
        self._reply(READ_REPLY, value)

    def _stream_is_ours(self) -> bool:
        return self._streams.selected and self._streams.action < self._arch.program_colors

    def _command(self, payload: int) -> None:
        packet = self._commands
        if packet.is_word(payload):
            if packet.selected and (size := _WRITE_SIZES.get(packet.action)):
                value = payload & (1 << 8 * size) - 1
                self.transfers.append(Transfer(packet.next_address(size), size, value))
        elif packet.action == Command.READ16:
            count, packet.words_left = packet.words_left, 0
            if packet.selected:
                self.transfers.extend(Transfer(packet.next_address(2), 2) for _ in range(count))

    def _reply(self, source: int, value: int, origin: Origin | None = None) -> None:
        payload = REPLY.pack(value=value, x=self._x, source=source)
        self.replies[source].append(Wavelet(payload, self._arch.reply_color, 0, origin))
