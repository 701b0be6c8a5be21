"""The five-port router: routes, and the wavelets that each color holds."""

from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import ROUTE, reset_route

_TX_MASK, _RX_OFFSET = ROUTE.mask("tx"), ROUTE.offsets["rx"]


class Router:
    """`edges` has a bit for each side with no neighbour."""

    def __init__(self, arch: Arch, edges: int) -> None:
        self.arch, self.edges = arch, edges
        self.routes = [reset_route(arch, color) for color in range(arch.colors)]
        self.stream_out = 0
        self.held: list[list[Wavelet]] = [[] for _ in range(arch.colors)]
        self.occupied = 0  # the colors that hold a wavelet
        self.opened = False  # set whenever a wavelet that was refused might now be accepted
        self._served = [0] * arch.colors  # where each color's oldest wavelet has gone
        self._ignores_edges = (arch.command_color, arch.stream_color)

    def set_route(self, color: int, word: int) -> None:
        self.routes[color] = word & (1 << ROUTE.width) - 1
        self.opened = True
        self.drop_if_done(color)

    def receive_set(self, color: int) -> int:
        return self.routes[color] >> _RX_OFFSET

    def has_room(self, color: int) -> bool:
        return len(self.held[color]) < self.arch.router_depth

    def accepts(self, color: int, direction: int) -> bool:
        return bool(self.receive_set(color) >> direction & 1) and self.has_room(color)

    def push(self, wavelet: Wavelet) -> None:
        self.held[wavelet.color].append(wavelet)
        self.occupied |= 1 << wavelet.color

    def targets(self, color: int) -> int:
        """Where the oldest wavelet of an occupied color has yet to go: nowhere, if it is lost."""
        directions = self._transmit_set(color)
        if directions & self.edges and not (
            color == self.arch.reply_color or self.stream_out >> color & 1
        ):
            return 0
        return directions & ~self._served[color]

    def lost_color(self) -> int | None:
        return next((color for color in members(self.occupied) if not self.targets(color)), None)

    def send(self, color: int, direction: int) -> Wavelet:
        """Copy the oldest wavelet to one of its targets. Follow with `drop_if_done`."""
        self._served[color] |= 1 << direction
        return self.held[color][0]

    def drop_if_done(self, color: int) -> None:
        served = self._served[color]
        if served and not self._transmit_set(color) & ~served:
            del self.held[color][0]
            self._served[color] = 0
            self.opened = True
            if not self.held[color]:
                self.occupied ^= 1 << color

    def _transmit_set(self, color: int) -> int:
        directions = self.routes[color] & _TX_MASK
        return directions & ~self.edges if color in self._ignores_edges else directions
