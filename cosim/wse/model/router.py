"""The five-port router: the wavelets that each color holds, and where they may go."""

from waferlab.cosim.wse.model import commands
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.messages import Messages
from waferlab.cosim.wse.model.routes import Routes
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import MESSAGE_COLORS, OPCODE_NEEDS, RAMP, Opcode

_RAMP = 1 << RAMP


class Router:
    """`edges` has a bit for each side with no neighbour.

    A *command* is a control wavelet of a program color, or a wavelet that advances the switch.
    The driver chooses when to `obey` and so drop one. Other wavelets go as soon as they may.
    """

    def __init__(self, arch: Arch, x: int, y: int, edges: int) -> None:
        self.arch, self.edges = arch, edges
        self.routes: Routes = Routes(arch)
        self.messages = Messages(x, y)
        self.stream_out: int = 0
        self.inject_high = self.inject_low = 0  # sets of colors
        self.torn_down: int = 0
        self.hops = 0
        self.held: list[list[Wavelet]] = [[] for _ in range(arch.colors)]
        self.occupied = 0  # the colors that hold a wavelet
        self.commanded = 0  # those that hold a command, which is then their newest
        self.opened = False  # set whenever a wavelet that was refused might now be accepted
        self._served = [0] * arch.colors  # where each color's oldest wavelet has gone
        self._program_colors = arch.program_colors
        self._reply_color = arch.reply_color

    def rerouted(self, color: int) -> None:
        """Call this after writing any of a color's words in `routes`."""
        self.opened = True
        self.drop_if_done(color)

    def carry_messages(self, on: bool) -> None:
        self.routes.set_messages(on)
        if not on:
            self.messages.arriving.clear()
        for color in MESSAGE_COLORS:
            self.rerouted(color)

    def has_room(self, color: int) -> bool:
        return len(self.held[color]) < self.arch.router_depth and not self.commanded >> color & 1

    def admits(self, color: int, direction: int) -> tuple[int, ...]:
        """The colors that an arrival would enter as now, which are none if it must wait."""
        entries = self.routes.terms.entries(color, direction)
        for entry in entries:
            if (
                not self.has_room(entry)
                or self.messages.arriving.get(entry, direction) != direction
            ):
                return ()
        return entries

    def accepts(self, color: int, direction: int) -> bool:
        return bool(self.admits(color, direction))

    def push(self, wavelet: Wavelet, color: int, direction: int) -> None:
        """Take a wavelet that enters as `color`, which need not be the one that it came on."""
        if wavelet.advance and self.routes.steered >> wavelet.color & 1:
            wavelet = wavelet._replace(control=1)
        if self.routes.steered >> color & 1:
            self.messages.accept(wavelet, color, direction)
            wavelet = wavelet._replace(advance=0)
        self.held[color].append(
            wavelet if color == wavelet.color else wavelet._replace(color=color)
        )
        self.occupied |= 1 << color
        if wavelet.advance or (wavelet.control and color < self._program_colors):
            self.commanded |= 1 << color

    def link_color(self, color: int) -> int:
        """The color on which a color's oldest wavelet would leave by a link."""
        return self.messages.onward.get(color, color) if self.routes.steered >> color & 1 else color

    def sender(self, link_color: int, direction: int) -> int:
        """The color whose wavelet it is that leaves on `link_color`."""
        return MESSAGE_COLORS[direction] if self.routes.steered >> link_color & 1 else link_color

    def targets(self, color: int) -> int:
        """Where the oldest wavelet of an occupied color may go now."""
        if self.routes.in_teardown(color):
            return 0
        return self._directions(color) & ~self._served[color]

    def is_lost(self, color: int) -> bool:
        waits = self.routes.in_teardown(color)
        return not (self.targets(color) or waits or self._is_done(color))

    def lost_color(self) -> int | None:
        return next(filter(self.is_lost, members(self.occupied)), None)

    def send(self, color: int, direction: int) -> Wavelet:
        """Copy the oldest wavelet to one of its targets. Follow with `drop_if_done`."""
        self._served[color] |= 1 << direction
        wavelet = self.held[color][0]
        if direction != RAMP and color < self._program_colors:
            self.hops += 1
            if self.routes.steered >> color & 1:
                wavelet = wavelet._replace(color=self.link_color(color))
            if wavelet.control and self.routes.pops(color, self._opcode(wavelet)):
                return wavelet._replace(payload=commands.popped(wavelet.payload))
        return wavelet._replace(advance=0) if wavelet.advance else wavelet

    def drop_if_done(self, color: int) -> None:
        if self._served[color] and not self._command_is_next(color) and self._is_done(color):
            self._drop(color)

    def may_obey(self, color: int) -> bool:
        return self._command_is_next(color) and self._is_done(color)

    def obey(self, color: int) -> Opcode:
        wavelet = self._drop(color)
        opcode = Opcode.ADVANCE if wavelet.advance else self._opcode(wavelet)
        if opcode in OPCODE_NEEDS and self.arch.lacks(OPCODE_NEEDS[opcode]):
            opcode = Opcode.NOP
        self.commanded ^= 1 << color
        self.routes.obey(color, opcode)
        self.torn_down |= (opcode is Opcode.TEARDOWN) << color
        return opcode

    def _opcode(self, wavelet: Wavelet) -> Opcode:
        ends_message = self.routes.steered >> wavelet.color & 1
        return Opcode.NOP if ends_message else commands.opcode(wavelet.payload)

    def _command_is_next(self, color: int) -> bool:
        return bool(self.commanded >> color & 1) and len(self.held[color]) == 1

    def _is_done(self, color: int) -> bool:
        if self.routes.in_teardown(color) or self._directions(color) & ~self._served[color]:
            return False
        # A hidden wavelet for the ramp alone is done without having gone anywhere.
        return bool(self._served[color]) or self._transmits(color) == _RAMP

    def _drop(self, color: int) -> Wavelet:
        self._served[color] = 0
        self.opened = True
        if len(self.held[color]) == 1:
            self.occupied ^= 1 << color
        return self.held[color].pop(0)

    def _transmits(self, color: int) -> int:
        leaves_mesh = color == self._reply_color or self.stream_out >> color & 1
        return self.routes.transmits[color] & ~(0 if leaves_mesh else self.edges)

    def _directions(self, color: int) -> int:
        directions = self._transmits(color)
        if (self.commanded & ~self.routes.steered) >> color & 1:
            oldest = self.held[color][0]
            if oldest.control and commands.is_hidden(oldest.payload):
                return directions & ~_RAMP
        return directions
