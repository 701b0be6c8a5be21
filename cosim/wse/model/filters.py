"""The filters between the ramp and the input queues."""

from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import FILTER_SETTINGS, Filter

_COUNTERS = (Filter.COUNTER, Filter.SPARSE_COUNTER)


class Filters:
    """Each list is a register array."""

    def __init__(self, arch: Arch) -> None:
        self.words, self.counts, self.limits, self.maxima, self.reloads = (
            [0] * arch.filters for _ in range(5)
        )
        self._acting: dict[int, int] = {}  # by color: the first filter that is on

    def configure(self, number: int, word: int) -> None:
        self.words[number] = word & (1 << FILTER_SETTINGS.width) - 1
        self._acting = {}
        for each, settings in enumerate(map(FILTER_SETTINGS.unpack, self.words)):
            if settings.kind != Filter.OFF:
                self._acting.setdefault(settings.color, each)

    def discards_any(self, color: int) -> bool:
        """Whether the next wavelet, whatever it is, needs no room in its queue."""
        number = self._acting.get(color)
        return (
            number is not None
            and FILTER_SETTINGS.unpack(self.words[number]).kind in _COUNTERS
            and self.counts[number] > self.maxima[number]
        )

    def apply(self, wavelet: Wavelet) -> bool:
        """Count a wavelet, and say whether it is kept."""
        number = self._acting.get(wavelet.color)
        if number is None:
            return True
        settings = FILTER_SETTINGS.unpack(self.words[number])
        count, most = self.counts[number], self.maxima[number]
        if settings.kind == Filter.RANGE:
            return bool(wavelet.control) or self.limits[number] <= wavelet.payload >> 16 <= most
        if settings.count_control if wavelet.control else settings.count_data:
            self._count(number)
        return bool(wavelet.control) and count == most if settings.only_control else count <= most

    def _count(self, number: int) -> None:
        if self.counts[number] != self.limits[number]:
            self.counts[number] = self.counts[number] + 1 & 0xFFFF
            return
        self.counts[number] = 0
        settings = FILTER_SETTINGS.unpack(self.words[number])
        if settings.kind == Filter.SPARSE_COUNTER:
            if settings.reload:
                self.limits[number] = self.reloads[number]
            cleared = FILTER_SETTINGS.mask("reload" if settings.reload else "kind")
            self.configure(number, self.words[number] & ~cleared)
