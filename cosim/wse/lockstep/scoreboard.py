"""One PE's scoreboard: its checks count their values and word their mismatches here."""

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.events import events_of
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.mesh import Mesh
from waferlab.cosim.wse.model.tile import Tile
from waferlab.cosim.wse.model.wavelet import Origin, Wavelet
from waferlab.firmware.floats import FloatFormat


class Scoreboard:
    def __init__(self, mesh: Mesh, tile: Tile) -> None:
        self.mesh, self.tile = mesh, tile
        self.events = events_of(mesh.arch)
        self.checked = 0

    def mismatch(self, what: str, expected: str, actual: str, pc: int | None = None) -> Mismatch:
        """Blames the instruction at `pc`, or else the current one."""
        return self._mismatch(what, expected, actual, self._origin(pc))

    def wavelet_mismatch(self, what: str, expected: str, actual: str, wavelet: Wavelet) -> Mismatch:
        """Blames the wavelet's sender, or else the instruction that waits for it."""
        origin = wavelet.origin or self._origin(self._reader(wavelet.color))
        return self._mismatch(what, expected, actual, origin)

    def compare_wavelets(self, what: str, expected: Wavelet, actual: Wavelet) -> None:
        self.checked += 1
        if expected[:3] != actual[:3]:
            texts = (show.wavelet(*each[:3], self._format(expected)) for each in (expected, actual))
            raise self.wavelet_mismatch(what, next(texts), next(texts), expected)

    def describe(self, wavelet: Wavelet) -> str:
        return show.wavelet(*wavelet[:3], self._format(wavelet))

    def _format(self, wavelet: Wavelet) -> FloatFormat | None:
        if wavelet.origin is None or wavelet.color == self.mesh.arch.reply_color:
            return None
        x, y, pc = wavelet.origin
        return show.result_format(self.mesh.tiles[x, y], pc)

    def _reader(self, color: int) -> int | None:
        for thread in self.tile.threads.live.values():
            if any(source.color == color for source in thread.inputs):
                return thread.pc
        tasks = self.tile.tasks
        bound = members(self.tile.inputs.channels(1 << color) & tasks.data_tasks)
        return tasks.entry_point(bound[0]) if bound else None

    def _origin(self, pc: int | None) -> Origin | None:
        tile, live = self.tile, self.tile.threads.live
        if pc is None:
            if tile.threads.main in live:
                pc = live[tile.threads.main].pc
            elif tile.tasks.running:
                pc = tile.core.pc
            else:
                pc = next((thread.pc for thread in live.values()), None)
        return None if pc is None else (tile.x, tile.y, pc)

    def _mismatch(self, what: str, expected: str, actual: str, origin: Origin | None) -> Mismatch:
        return Mismatch(self.mesh.cycle, (self.tile.x, self.tile.y), what, expected, actual, origin)
