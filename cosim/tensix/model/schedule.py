"""Runs the model by itself, in rounds. A seed sets the order and the length of the turns."""

from random import Random

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.tensix.model.chip import Chip
from waferlab.cosim.tensix.model.compute import Compute
from waferlab.cosim.tensix.model.core import WorkerCore
from waferlab.cosim.tensix.model.endpoints import Endpoint, Interface
from waferlab.cosim.tensix.model.network import Network
from waferlab.cosim.tensix.model.worker import Worker, halt_for
from waferlab.firmware.tensix.cores import COMPUTE_CORES, Core
from waferlab.firmware.tensix.flits import MAX_TRANSFER
from waferlab.firmware.tensix.floorplan import Floorplan

_TURNS = (16, 128, 1024, 1024)  # the most instructions that a core runs in a round
_BLOCKS = (512, MAX_TRANSFER, MAX_TRANSFER)  # the most bytes in a packet
_DELAY = 0.25  # the chance that a lane, or a write's source, is passed over in a round


class Schedule:
    """A round takes as many *steps* as the busiest core runs instructions in it."""

    def __init__(self, floorplan: Floorplan, seed: int) -> None:
        self.network = Network(floorplan)
        self.chip = Chip(floorplan, self.network.send, Worker)
        self._random = Random(seed)
        self._at = {worker.place: worker for worker in self.chip.workers.values()}
        self._awake: dict[Worker, None] = {}  # a set that keeps its order

    @property
    def is_asleep(self) -> bool:
        return not (self._awake or self.network.lanes)

    def wake(self, worker: Worker) -> None:
        self._awake[worker] = None

    def round(self, most_steps: int) -> int:
        dice = self._random
        turn, block = min(dice.choice(_TURNS), most_steps), dice.choice(_BLOCKS)
        steps = 1
        for worker in dice.sample(list(self._awake), len(self._awake)):
            ran = [self._run(worker, core, turn) for core in dice.sample(worker.cores, len(Core))]
            taken = self._take_commands(worker)
            is_sending = [self._send(each, block) for each in worker.interfaces]
            steps = max(steps, *ran)
            if not (any(ran) or taken or any(is_sending)):
                del self._awake[worker]
        self._deliver(block)
        for worker in self._at.values():
            worker.cycle += steps
        return steps

    def _run(self, worker: Worker, core: WorkerCore, turn: int) -> int:
        cpu, ran = core.cpu, 0
        try:
            while ran < turn and not (cpu.idle or worker.halt) and cpu.step():
                ran += 1
        except Trapped as trap:
            worker.fail(halt_for(core, trap))
        worker.events["instructions"] += ran
        return ran

    def _take_commands(self, worker: Worker) -> int:
        compute, taken = worker.compute, 0
        for role in COMPUTE_CORES:
            while not worker.halt and compute.can_take(role):
                compute.take(role)
                _finish(compute)
                taken += 1
        return taken

    def _send(self, interface: Interface, block: int) -> bool:
        cores = list(interface.unsent)
        for core in cores:
            if self._random.random() >= _DELAY:
                while core in interface.unsent:
                    interface.send_source(core, block)
        return bool(cores)

    def _deliver(self, block: int) -> None:
        network, dice = self.network, self._random
        for lane in dice.sample(list(network.lanes), len(network.lanes)):
            if dice.random() < _DELAY:
                continue
            endpoint, waiting = (
                self.chip.endpoints[lane.receiver][lane.noc],
                len(network.lanes[lane]),
            )
            for _ in range(dice.randint(1, waiting) if dice.random() < _DELAY else waiting):
                endpoint.receive(network.take(lane))
            _serve(endpoint, block)
            if worker := self._at.get(lane.receiver):
                self.wake(worker)


def _finish(compute: Compute) -> None:
    for unpackings in compute.unpackings.values():
        if unpackings:
            unpacking = unpackings.popleft()
            unpacking.read(unpacking.reads.left)
    if compute.calculations:
        compute.finish_calculation()
    if compute.packings:
        packing = compute.packings.popleft()
        packing.write(packing.writes.left)


def _serve(endpoint: Endpoint, block: int) -> None:
    while endpoint.answers:
        endpoint.answer(block)
    while endpoint.writes:
        endpoint.store()
    while isinstance(endpoint, Interface) and endpoint.landings:
        endpoint.land()
