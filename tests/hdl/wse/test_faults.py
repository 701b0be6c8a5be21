"""Each fault halts the PE with its cause, on the RTL in lockstep and on the model alone."""

import pytest

from tests.support.traced import MACROS, checked_device, one_pe
from waferlab.cosim.run.failures import Faulted
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.registers import CODE_END, PE_X, Fault

END = WSE2.sram_bytes
WAITING = "fabric in, vb0, 2, 3, 4; vector vd0, 4096, 4; t.async; t.mov32 vd0, vb0"
SENDING = "fabric out, vd0, 2, 1, 40; t.async; t.mov32 vd0, a0"
FIFO = "li t0, 4096; li t1, 6; fifo.init fifo1, t0, t1; queue vb0, 1, 4; vector vd0, 8192, 4"
OUTPUT = "fabric out, vd1, 0, 0, 1; dsr.options vd1,"
OPERANDS = "vector vd0, 4096, 1; vector va0, 4096, 1; vector vb0, 4096, 1"

# The last instruction of each is the one at fault.
CASES = {
    "illegal": (".word 0", Fault.ILLEGAL_INSTRUCTION, 0),
    "no such dsr": (".word 0x00F0000B | 2 << 12", Fault.ILLEGAL_INSTRUCTION, 0),
    "jump into data": ("li t0, 4096; jr t0", Fault.BAD_FETCH, 4096),
    "misaligned": ("li t0, 4098; lw t0, 0(t0)", Fault.MISALIGNED, 4098),
    "past the sram": (f"li t0, {END}; lb t0, 0(t0)", Fault.BAD_ADDRESS, END),
    "store to code": ("sw t0, 4(zero)", Fault.BAD_ADDRESS, 4),
    "read-only register": ("li t0, PE_X; sh t0, 0(t0)", Fault.BAD_ADDRESS, PE_X.address),
    "host's register": ("li t0, CODE_END; sh t0, 0(t0)", Fault.BAD_ADDRESS, CODE_END.address),
    "wide register": ("li t0, PE_X; lw t0, 0(t0)", Fault.BAD_ADDRESS, PE_X.address),
    "stack": (f"li t0, {END - 4}; sub sp, sp, t0", Fault.STACK_OVERFLOW, 4),
    "no such task": ("li t0, 30; task.block 1(t0)", Fault.BAD_TASK, 31),
    "empty dsr": ("vector vd0, 4096, 4; t.mov16 vd0, vb3", Fault.BAD_DESCRIPTOR, 32 + 3),
    "odd address": ("vector va2, 4097, 4; t.mov16 va2, a0", Fault.BAD_DESCRIPTOR, 16 + 2),
    "input as dest": ("fabric in, vd1, 0, 0, 1; t.mov16 vd1, a0", Fault.BAD_DESCRIPTOR, 1),
    "host's color": ("fabric out, vd1, 24, 0, 1; t.mov16 vd1, a0", Fault.BAD_DESCRIPTOR, 1),
    "no such queue": ("fabric out, vd1, 0, 6, 1; t.mov16 vd1, a0", Fault.BAD_DESCRIPTOR, 1),
    "async in memory": ("vector vd0, 4096, 4; t.async; t.mov16 vd0, a0", Fault.BAD_THREAD, 0),
    "thread": (f"{WAITING}; t.async; t.mov32 vd0, vb0", Fault.THREAD_IN_USE, 3),
    "color": (f"{WAITING}; t.mov32 vd0, vb0", Fault.COLOR_IN_USE, 2),
    "queue": (f"{SENDING}; t.mov32 vd0, a0", Fault.QUEUE_IN_USE, 1),
    "runs off the end": (f"vector vd0, {END - 10}, 8; t.mov16 vd0, a0", Fault.BAD_ADDRESS, END),
    "runs into code": ("vector vd0, 128, 8, -31; t.mov32 vd0, a0", Fault.BAD_ADDRESS, 4),
    "past the cache": ("vector vd0, 0xF0FC, 4; t.mov16 vd0, a0", Fault.BAD_ADDRESS, 0xF100),
    "zeroes code": (
        f"vector vb0, 8, 1; {OUTPUT} zero=src1; t.mov16 vd1, vb0",
        Fault.BAD_ADDRESS,
        8,
    ),
    "zeroes a scalar": (f"{OUTPUT} zero=src1; t.mov16 vd1, a0", Fault.BAD_DESCRIPTOR, 1),
    "packs singles": (f"{OUTPUT} wavelets=packed; t.mov32 vd1, a0", Fault.BAD_DESCRIPTOR, 1),
    "no such fifo": ("queue vd2, 4, 1; t.mov16 vd2, a0", Fault.BAD_DESCRIPTOR, 2),
    "singles split in a fifo": (f"{FIFO}; t.mov32 vd0, vb0", Fault.BAD_DESCRIPTOR, 32),
    "unnamed thread": (f"{FIFO}; t.async; t.mov16 vd0, vb0", Fault.BAD_THREAD, 0),
    "empty fifo": (f"{FIFO}; fifo.mode fifo1, empty=fault; t.mov16 vd0, vb0", Fault.FIFO_MISS, 1),
    "fifo in use": (
        f"{FIFO}; t.async thread=0; t.mov16 vd0, vb0; fifo.init fifo1, t0, t1",
        Fault.QUEUE_IN_USE,
        16 + 1,
    ),
}
CASES |= {
    f"{dsr} at {address:#x}": (
        f"{OPERANDS}; vector {dsr}, {address}, 1; t.add16 vd0, va0, vb0",
        Fault.BAD_ADDRESS,
        address,
    )
    for dsr in ("vd0", "va0", "vb0")
    for address in (END, 0xFFFE)
}
UNBLAMED = {
    "unbound task": ("task.activate 9", Fault.BAD_TASK, 9),
    "unbound control task": (
        f".route 0, RAMP, RAMP; {OUTPUT} control=1; li a0, %control(task=40); t.mov32 vd1, a0",
        Fault.BAD_TASK,
        64 + 40,
    ),
    "off the edge": (f".route 2, RAMP, NORTH; {SENDING}", Fault.WAVELET_LOST, 2),
}


@pytest.mark.parametrize("name", [*CASES, *UNBLAMED])
def test_misuse_is_a_fault(name, backend):
    body, cause, detail = (CASES | UNBLAMED)[name]
    source = MACROS + "main:\n" + body.replace("; ", "\n") + "\n"
    line = source.count("\n")
    with checked_device(one_pe(source + "task.end"), backend) as device:
        with pytest.raises(Faulted) as caught:
            device.launch("main")
    assert (caught.value.cause, caught.value.detail) == (cause, detail)
    if name in CASES and not body.startswith(".word"):
        assert f"test.s:{line}:" in str(caught.value)
