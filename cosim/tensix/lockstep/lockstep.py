"""Follows the RTL's traces with the model. docs/tensix/lockstep.md says what is checked."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from waferlab.cosim.tensix.backend import Backend, Memory, Traces
from waferlab.cosim.tensix.lockstep import traffic
from waferlab.cosim.tensix.lockstep.followers import FollowingWorker
from waferlab.cosim.tensix.lockstep.verdicts import TensixMismatch, Wrong
from waferlab.cosim.tensix.lockstep.workers import WorkerChecker
from waferlab.cosim.tensix.model.chip import Chip
from waferlab.firmware.grid import PE
from waferlab.firmware.layout import Part
from waferlab.firmware.tensix.arch import DRAM_CHANNELS, DRAM_PORTS
from waferlab.firmware.tensix.flits import FLIT_BYTES
from waferlab.firmware.tensix.floorplan import NOCS, Floorplan
from waferlab.firmware.tensix.trace import DRAM

_RECEIVED, _SENT = (
    [
        (port, noc, Part(DRAM, f"port{port}_noc{noc}", name))
        for port in range(DRAM_PORTS)
        for noc in range(NOCS)
    ]
    for name in ("received", "sent")
)
_CHANNELS = [Part(DRAM, f"channel{channel}") for channel in range(DRAM_CHANNELS)]


class LockstepChecker:
    """Call it with the traces of each cycle, from reset. It raises `Mismatch`."""

    def __init__(self, floorplan: Floorplan) -> None:
        self._floorplan = floorplan
        self._flits = traffic.Traffic(floorplan)
        self._chip = Chip(floorplan, self._flits.make, FollowingWorker)
        self._workers = {pe: WorkerChecker(w, self._flits) for pe, w in self._chip.workers.items()}
        self._cycle = self._dram_events = 0

    @property
    def checked(self) -> int:
        """The fields of traces, and the elements of Dst, that have been compared."""
        return self._dram_events + sum(worker.checked for worker in self._workers.values())

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        self._chip.poke(memories, address, data)

    def __call__(self, traces: Traces) -> None:
        self._cycle, pe = traces.cycle, None
        try:
            for group, word in traces.dram.items():
                self._check_dram(group, word)
            for pe, word in traces.workers.items():
                self._workers[pe](traces.cycle, word)
        except Wrong as wrong:
            raise self._mismatch(wrong, pe) from None
        link_flits = self._flits.link_flits
        for (place, noc), word in traces.routers.items():
            if word & 1:
                link_flits[place, noc, 0] += 1
            if word & 2:
                link_flits[place, noc, 1] += 1

    def quiet(self) -> None:
        """The chip is asleep, so the model too must have nothing left to do."""
        with self._blaming(None):
            for endpoints in self._chip.endpoints.values():
                for endpoint in endpoints:
                    traffic.check_served(endpoint)
            self._flits.check_empty()
        for pe, worker in self._workers.items():
            with self._blaming(pe):
                worker.check_stuck()

    def audit(self, backend: Backend, spans: Mapping[Memory, range]) -> None:
        """Compare what the host can read of a sleeping chip: its states, counts and those bytes."""
        self.quiet()
        for pe, state in backend.states(list(self._workers)).items():
            with self._blaming(pe):
                self._workers[pe].check_state(state)
        with self._blaming(None):
            self._check_counts(backend)
        for memory, span in spans.items():
            expected, actual = (
                c.peek(memory, span.start, len(span)) for c in (self._chip, backend)
            )
            if expected != actual:
                at = next(at for at in range(len(span)) if expected[at] != actual[at])
                what = f"the host reads {span[at]:#x} of {memory}"
                wrong = Wrong(what, f"{expected[at]:#04x}", f"{actual[at]:#04x}")
                raise self._mismatch(wrong, None if isinstance(memory.owner, int) else memory.owner)

    def _check_counts(self, backend: Backend) -> None:
        for link, flits in backend.link_flits().items():
            if flits != (shown := self._flits.link_flits[link]):
                raise Wrong(f"the host reads the flits of {link}", str(shown), str(flits))
        events = self._chip.events()
        events["hops"] = self._flits.link_flits.total()
        for name, count in backend.events().items():
            if count != events[name]:
                raise Wrong(f"the host reads the count of {name}", str(events[name]), str(count))

    def _check_dram(self, group: int, word: int) -> None:
        ports = [self._chip.endpoints[place] for place in self._floorplan.dram_groups[group]]
        for port, noc, part in _RECEIVED:
            if word & part.flag:
                self._flits.received(ports[port][noc], noc, part.bits(word) >> 1)
        for channel, part in enumerate(_CHANNELS):
            if word & part.flag:
                access = part.fields(word)
                if access.port >= DRAM_PORTS:
                    raise Wrong(f"DRAM group {group} uses a channel", "a port", str(access.port))
                first_row = channel * self._floorplan.arch.dram_bytes // FLIT_BYTES
                traffic.on_channel(ports[access.port][access.noc], first_row, access)
                self._dram_events += 1
        for port, noc, part in _SENT:
            if word & part.flag:
                self._flits.sent(ports[port][noc].place, noc, part.bits(word) >> 1)

    @contextmanager
    def _blaming(self, pe: PE | None) -> Iterator[None]:
        try:
            yield
        except Wrong as wrong:
            raise self._mismatch(wrong, pe) from None

    def _mismatch(self, wrong: Wrong, pe: PE | None) -> TensixMismatch:
        """What goes wrong outside a worker is put down to the transfer's, or else to the first."""
        origin = wrong.origin
        at = {place: each for each, place in self._floorplan.workers.items()}
        author = at[origin.place] if origin and origin.place else pe or (0, 0)
        instruction = (*author, origin.pc) if origin else None
        mismatch = TensixMismatch(
            self._cycle, pe or author, wrong.what, wrong.expected, wrong.actual, instruction
        )
        mismatch.core = origin.core if origin else None
        return mismatch
