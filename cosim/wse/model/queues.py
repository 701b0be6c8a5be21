"""The queues between the router and the engine."""

from abc import ABC, abstractmethod

from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import QUEUE_BINDING


class Queues(ABC):
    """Those of one way. `bindings` is a register array, and `colors` what it says."""

    way: str

    def __init__(self, queues: int) -> None:
        self.bindings = [0] * queues
        self.colors: list[int | None] = [None] * queues
        self.flushing = self.flushed = 0  # sets of queues

    @abstractmethod
    def is_empty(self, queue: int) -> bool: ...

    @abstractmethod
    def is_full(self, queue: int) -> bool: ...

    def drained(self) -> int:
        """The queues whose flush may complete."""
        return sum(1 << each for each in members(self.flushing) if self.is_empty(each))

    def bind(self, queue: int, word: int) -> None:
        self.bindings[queue] = word & (1 << QUEUE_BINDING.width) - 1
        color, bound = QUEUE_BINDING.unpack(word)
        self.colors[queue] = color if bound else None


class InputQueues(Queues):
    """Unread wavelets, by color. A queue sets how many a color may have, and may be its channel."""

    way = "input"

    def __init__(self, arch: Arch) -> None:
        super().__init__(len(arch.input_queues))
        self._arch = arch
        self.wavelets: list[list[Wavelet]] = [[] for _ in range(arch.program_colors)]
        self.unread = 0  # the colors that have a wavelet
        self.control_next = 0  # those whose next is a control wavelet
        self._depths: dict[int | None, int] = {}

    def bind(self, queue: int, word: int) -> None:
        super().bind(queue, word)
        self._depths = {}
        for color, depth in zip(self.colors, self._arch.input_queues, strict=True):
            self._depths[color] = max(depth, self._depths.get(color, 0))

    def is_empty(self, queue: int) -> bool:
        color = self.colors[queue]
        return color is None or not self.unread >> color & 1

    def is_full(self, queue: int) -> bool:
        color = self.colors[queue]
        return color is not None and color < len(self.wavelets) and not self.has_room(color)

    def channels(self, colors: int) -> int:
        """The IDs through which a set of colors reaches tasks."""
        if self._arch.generation == 2 or not colors:
            return colors
        wanted = members(colors)
        return sum(1 << queue for queue, color in enumerate(self.colors) if color in wanted)

    def take_from_channel(self, channel: int) -> Wavelet:
        color = channel if self._arch.generation == 2 else self.colors[channel]
        assert color is not None
        return self.pop(color)

    def has_room(self, color: int) -> bool:
        return len(self.wavelets[color]) < self._depths.get(color, self._arch.unbound_depth)

    def push(self, wavelet: Wavelet) -> None:
        queue = self.wavelets[wavelet.color]
        queue.append(wavelet)
        self.unread |= 1 << wavelet.color
        self.control_next |= queue[0].control << wavelet.color

    def pop(self, color: int) -> Wavelet:
        queue = self.wavelets[color]
        wavelet = queue.pop(0)
        self.control_next &= ~(1 << color)
        if queue:
            self.control_next |= queue[0].control << color
        else:
            self.unread ^= 1 << color
        return wavelet


class OutputQueue:
    def __init__(self, number: int, depth: int) -> None:
        self.number, self.depth = number, depth
        self.wavelets: list[Wavelet] = []
        # How many of those the hardware has yet to finish. Only lockstep knows of any.
        self.in_datapath = 0

    def room(self, color: int) -> int:
        """How many wavelets on this color may start."""
        if self.wavelets and self.wavelets[0].color != color:
            return 0
        return max(0, self.depth + self.in_datapath - len(self.wavelets))


class OutputQueues(Queues):
    way = "output"

    def __init__(self, arch: Arch) -> None:
        super().__init__(len(arch.output_queues))
        self.queues = [OutputQueue(*each) for each in enumerate(arch.output_queues)]

    def is_empty(self, queue: int) -> bool:
        return not self.queues[queue].wavelets

    def is_full(self, queue: int) -> bool:
        output = self.queues[queue]
        return len(output.wavelets) - output.in_datapath >= output.depth
