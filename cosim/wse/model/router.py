"""The five-port router: the wavelets that each color holds, and where they may go."""

from waferlab.cosim.wse.model import commands
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.routes import Routes
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import RAMP, Opcode

_RAMP = 1 << RAMP


class Router:
    """`edges` has a bit for each side with no neighbour.

    A *command* is a control wavelet of a program color, or a wavelet that advances the switch.
    The driver chooses when to `obey` and so drop one. Other wavelets go as soon as they may.
    """

    def __init__(self, arch: Arch, edges: int) -> None:
        self.arch, self.edges = arch, edges
        self.routes: Routes = Routes(arch)
        self.stream_out: int = 0
        self.torn_down: int = 0
        self.hops = 0
        self.held: list[list[Wavelet]] = [[] for _ in range(arch.colors)]
        self.occupied = 0  # the colors that hold a wavelet
        self.commanded = 0  # those that hold a command, which is then their newest
        self.opened = False  # set whenever a wavelet that was refused might now be accepted
        self._served = [0] * arch.colors  # where each color's oldest wavelet has gone
        self._program_colors = arch.program_colors
        self._ignores_edges = (arch.command_color, arch.stream_color)

    def rerouted(self, color: int) -> None:
        """Call this after writing any of a color's words in `routes`."""
        self.opened = True
        self.drop_if_done(color)

    def has_room(self, color: int) -> bool:
        return len(self.held[color]) < self.arch.router_depth and not self.commanded >> color & 1

    def admits(self, color: int, direction: int) -> int | None:
        """The color that an arrival would enter as now, or None if it must wait."""
        entry = self.routes.terms.entry(color, direction)
        return entry if entry is not None and self.has_room(entry) else None

    def accepts(self, color: int, direction: int) -> bool:
        return self.admits(color, direction) is not None

    def push(self, wavelet: Wavelet, color: int) -> None:
        """Take a wavelet that enters as `color`."""
        self.held[color].append(
            wavelet if color == wavelet.color else wavelet._replace(color=color)
        )
        self.occupied |= 1 << color
        if wavelet.advance or (wavelet.control and color < self._program_colors):
            self.commanded |= 1 << color

    def targets(self, color: int) -> int:
        """Where the oldest wavelet of an occupied color may go now."""
        if self.routes.in_teardown >> color & 1:
            return 0
        directions = self._directions(color)
        if directions & self.edges and not (
            color == self.arch.reply_color or self.stream_out >> color & 1
        ):
            return 0
        return directions & ~self._served[color]

    def is_lost(self, color: int) -> bool:
        waits = self.routes.in_teardown >> color & 1
        return not (self.targets(color) or waits or self._is_done(color))

    def lost_color(self) -> int | None:
        return next(filter(self.is_lost, members(self.occupied)), None)

    def send(self, color: int, direction: int) -> Wavelet:
        """Copy the oldest wavelet to one of its targets. Follow with `drop_if_done`."""
        self._served[color] |= 1 << direction
        wavelet = self.held[color][0]
        if direction != RAMP and color < self._program_colors:
            self.hops += 1
            if wavelet.control and self.routes.pops(color, commands.opcode(wavelet.payload)):
                return wavelet._replace(payload=commands.popped(wavelet.payload))
        return wavelet._replace(advance=0) if wavelet.advance else wavelet

    def drop_if_done(self, color: int) -> None:
        if self._served[color] and not self._command_is_next(color) and self._is_done(color):
            self._drop(color)

    def may_obey(self, color: int) -> bool:
        return self._command_is_next(color) and self._is_done(color)

    def obey(self, color: int) -> Opcode:
        wavelet = self._drop(color)
        opcode = Opcode.ADVANCE if wavelet.advance else commands.opcode(wavelet.payload)
        self.commanded ^= 1 << color
        self.routes.obey(color, opcode)
        self.torn_down |= (opcode is Opcode.TEARDOWN) << color
        return opcode

    def _command_is_next(self, color: int) -> bool:
        return bool(self.commanded >> color & 1) and len(self.held[color]) == 1

    def _is_done(self, color: int) -> bool:
        if self.routes.in_teardown >> color & 1 or self._directions(color) & ~self._served[color]:
            return False
        # A hidden wavelet for the ramp alone is done without having gone anywhere.
        return bool(self._served[color]) or self.routes.transmits[color] == _RAMP

    def _drop(self, color: int) -> Wavelet:
        self._served[color] = 0
        self.opened = True
        if len(self.held[color]) == 1:
            self.occupied ^= 1 << color
        return self.held[color].pop(0)

    def _directions(self, color: int) -> int:
        directions = self.routes.transmits[color]
        if color in self._ignores_edges:
            return directions & ~self.edges
        if self.commanded >> color & 1:
            oldest = self.held[color][0]
            if oldest.control and commands.is_hidden(oldest.payload):
                return directions & ~_RAMP
        return directions
