"""The queues between the router and the engine."""

from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import QUEUE_BINDING


class InputQueues:
    """Unread wavelets, by color. Binding a color to a queue only sets how many it may have."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        self.bindings = [0] * len(arch.input_queues)
        self.wavelets: list[list[Wavelet]] = [[] for _ in range(arch.program_colors)]
        self.unread = 0  # the colors that have a wavelet
        self._depths: dict[int | None, int] = {}

    def bind(self, queue: int, word: int) -> None:
        self.bindings[queue] = word & (1 << QUEUE_BINDING.width) - 1
        self._depths = {}
        for number, depth in enumerate(self._arch.input_queues):
            color = self.bound_color(number)
            self._depths[color] = max(depth, self._depths.get(color, 0))

    def bound_color(self, queue: int) -> int | None:
        binding = QUEUE_BINDING.unpack(self.bindings[queue])
        return binding.color if binding.bound else None

    def has_room(self, color: int) -> bool:
        return len(self.wavelets[color]) < self._depths.get(color, self._arch.unbound_depth)

    def push(self, wavelet: Wavelet) -> None:
        self.wavelets[wavelet.color].append(wavelet)
        self.unread |= 1 << wavelet.color

    def pop(self, color: int) -> Wavelet:
        wavelet = self.wavelets[color].pop(0)
        if not self.wavelets[color]:
            self.unread ^= 1 << color
        return wavelet


class OutputQueue:
    def __init__(self, number: int, depth: int) -> None:
        self.number, self.depth = number, depth
        self.wavelets: list[Wavelet] = []
        # How many of those the hardware has yet to finish. Only lockstep knows of any.
        self.in_datapath = 0

    def room(self, color: int) -> int:
        """How many elements on this color may start."""
        if self.wavelets and self.wavelets[0].color != color:
            return 0
        return max(0, self.depth + self.in_datapath - len(self.wavelets))
