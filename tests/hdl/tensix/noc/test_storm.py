"""The whole chip under more requests than it can hold, so that they wait on responses."""

import random
from pathlib import Path

import pytest

from tests.hdl.tensix.noc.links import addressed
from tests.hdl.tensix.noc.routes import tree
from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.device import Device
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.memory_map import RESERVED_BYTES
from waferlab.firmware.tensix.program import KernelSpec, Program, Role, Source

PLAN = Floorplan(SMALL, 3, 3)
READ, WRITE, MULTICAST, INCREMENT = range(4)
TRANSFERS, SLOT = 8, 1024  # of each core, and the most bytes of one
COUNTER, SOURCE = RESERVED_BYTES, RESERVED_BYTES + SLOT
END = SOURCE + SLOT * (1 + 18 * TRANSFERS)
L1 = {place: Memory("l1", pe) for pe, place in PLAN.workers.items()}
TARGETS = [(memory, place, 0) for place, memory in L1.items()]
TARGETS += [(Memory("dram", bank), *PLAN.bank(bank)) for bank in range(SMALL.banks)]


def transfer(dice, here, goal, memories):
    """Its arguments. It is also carried out on `memories`."""
    kind, noc, size = dice.randrange(4), dice.getrandbits(1), dice.randint(SLOT // 2, SLOT)
    if kind in (READ, WRITE):
        far, place, base = dice.choice(TARGETS)
        source, receiver = (far, L1[here]) if kind == READ else (L1[here], far)
        memories[receiver][goal : goal + size] = memories[source][SOURCE : SOURCE + size]
        local, remote = (goal, SOURCE) if kind == READ else (SOURCE, goal)
        return [kind, noc, local, size, 0, base + remote, *place, *place]
    end, start = dice.choices(PLAN.places, k=2)
    _, receivers = tree(PLAN, noc, addressed(here, end, start, multicast=1))
    for memory in (memories[L1[place]] for place in receivers):
        if kind == MULTICAST:
            memory[goal : goal + size] = memories[L1[here]][SOURCE : SOURCE + size]
        else:
            total = int.from_bytes(memory[COUNTER : COUNTER + 4], "little") + size
            memory[COUNTER : COUNTER + 4] = total.to_bytes(4, "little")
    remote = goal if kind == MULTICAST else COUNTER
    return [kind, noc, SOURCE, size, len(receivers), remote, *end, *start]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 9))]
)
def test_all_cores_read_write_multicast_and_increment_at_once(seed):
    dice, goals = random.Random(seed), iter(range(SOURCE + SLOT, END, SLOT))
    program, memories = Program(SMALL, 3, 3), {}
    with Device(PLAN, lockstep=True, sleep="check", threads=1) as device:
        for memory, _, _ in TARGETS:
            device.poke([memory], SOURCE, dice.randbytes(SLOT))
            memories[memory] = bytearray(device.peek(memory, 0, END))
        for role in (Role.READER, Role.WRITER):
            arguments = {
                pe: [
                    word
                    for _ in range(TRANSFERS)
                    for word in transfer(dice, place, next(goals), memories)
                ]
                for pe, place in PLAN.workers.items()
            }
            program.kernels.append(
                KernelSpec(
                    source=Source(Path(__file__).with_name("storm.cpp")),
                    role=role,
                    workers=[*arguments],
                    compile_args=[TRANSFERS],
                    runtime_args=arguments,
                )
            )
        device.launch(program)
        for memory, wanted in memories.items():
            assert device.peek(memory, COUNTER, END - COUNTER) == wanted[COUNTER:], memory
