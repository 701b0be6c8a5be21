"""The tile's part, played in Python round the core. It checks the port rules in every cycle."""

import random
from dataclasses import dataclass, field

from amaranth import Cat, Fragment, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from cocotb.triggers import Timer

from tests.support.scalar_programs import DATA_START, Step
from waferlab.firmware.floats import F16, F32
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.isa import InstructionSet
from waferlab.firmware.riscv.rv32 import RD, REGISTERS, RS1, RS2, Trap, plain
from waferlab.hdl.lib.floating import FusedMultiplyAdd
from waferlab.hdl.riscv.core import Core
from waferlab.hdl.riscv.ports import fault_layout, retire_layout
from waferlab.hdl.riscv.register_file import WRITEBACK

STACK_TOP = MEMORY_BYTES = 0x8000
SP, A0 = REGISTERS["sp"], REGISTERS["a0"]

EXTENSION = InstructionSet(
    [
        plain("stop", 0x0B, "end the task"),
        plain("send", 0x2B, "show both operands", RS1, RS2),
        plain("refused", 0x5B, "never retires"),
    ]
)
STOP, REFUSED = EXTENSION["stop"].match, EXTENSION["refused"].match
RETURNING = InstructionSet(
    [
        *EXTENSION,
        plain("mix", 0x102B, "show both operands; rd = a mix of them", RD, RS1, RS2),
        plain("last", 0x100B, "end the task, which leaves rd alone", RD),
    ]
)
LIKE_THE_WSE = CoreConfig(
    address_bits=16,
    stack_top=STACK_TOP,
    fpu=True,
    shared_fma=True,
    extension=EXTENSION,
    extension_waits=False,
)

_REQUESTS = ("fetch__valid", "fetch__address", "data__valid", "data__address")


def mix(rs1, rs2):
    return 3 * rs1 + (rs2 ^ 0x5A5A_5A5A) & 0xFFFF_FFFF


def ends_task(word):
    return word & 0x7F == STOP


def _registers(fragment):
    if "sync" in fragment.statements:
        yield from fragment.statements["sync"]._lhs_signals()
    for child, name, _ in fragment.subfragments:
        if name != "checker":  # no part of the hardware
            yield from _registers(child)


class WatchedCore(wiring.Component):
    """`changed` says that some flip-flop of the core changed at the last clock edge."""

    def __init__(self, config):
        self.core = Core(config)
        members = dict(self.core.signature.members)
        members.pop("fma", None)
        super().__init__({**members, "fma_ready": In(1), "changed": Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.core = core = Fragment.get(self.core, platform)
        for path, member, outer in self.signature.flatten(self):
            if path[0] in self.core.signature.members:
                inner = getattr(self.core, path[0])
                inner = getattr(inner, path[1]) if path[1:] else inner
                m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)

        state = Cat(*_registers(core))
        before = Signal(len(state))
        m.d.sync += before.eq(state)
        m.d.comb += self.changed.eq(before != state)
        if self.core.config.shared_fma:
            self._add_fma(m)
        return m

    def _add_fma(self, m):
        names = ("a", "b", "c", "result")
        m.submodules.fma = fma = FusedMultiplyAdd(**dict.fromkeys(names, (F32, F16)))
        port = self.core.fma
        m.d.comb += [getattr(fma, f"{name}_format").eq(port.half) for name in names]
        m.d.comb += [getattr(fma, name).eq(getattr(port, name)) for name in "abc"]
        m.d.comb += [
            fma.valid.eq(port.valid & self.fma_ready),
            port.ready.eq(self.fma_ready),
            port.result.eq(fma.result),
        ]


@dataclass
class Run:
    """What one task did. Cycles count from that of `start_valid`."""

    steps: list = field(default_factory=list)
    cycles: list = field(default_factory=list)  # in which each step retired
    sent: list = field(default_factory=list)  # the operands of each `send` or `mix`
    requests: int = 0  # cycles with a request on the data port
    fault: tuple | None = None  # cause, pc, detail
    sleeps: int = 0  # cycles asleep before the task ended


class Bench:
    """Each port refuses with probability `refusals`, and `stall` rises with that of `pauses`.

    An extension instruction waits for one of `waits` cycles, and is followed by one of `stalls`.
    The program, and memory, start at `base`.
    """

    def __init__(
        self,
        dut,
        program,
        *,
        config=LIKE_THE_WSE,
        base=0,
        seed=0,
        refusals=0.0,
        pauses=0.0,
        waits=(0,),
        stalls=(0,),
        stack_limit=0,
    ):
        self.dut, self.config, self.base = dut, config, base
        self.memory = bytearray(MEMORY_BYTES)
        self.memory[: program.end] = program.code
        self.memory[DATA_START : DATA_START + len(program.data)] = program.data
        self.code_end = base + program.end
        self._pauses, self._waits = pauses, waits
        self._wait_cycles = None  # that the instruction at the extension port has yet to wait
        self._random = random.Random(seed)
        self._refusals, self._stalls, self._stack_limit = refusals, stalls, stack_limit
        self._fetched = self._loaded = None  # the words to deliver in this cycle
        self._stall_cycles = 0
        self._halted = self._was_asleep = False
        self._task_write = None  # the write-back that reset, start or stop must cause
        self._just_retired = False
        self._run = Run()

    async def reset(self, cycles=1):
        self._drive(start_valid=0, stall=0)
        self._drive(rst=1, code_end=self.code_end, stack_limit=self._stack_limit)
        for level in (0, 1) * cycles:
            self._drive(clk=level)
            await Timer(1, "ns")
        self._drive(rst=0)
        self._task_write = SP, self.config.stack_top & 0xFFFF_FFFF
        await self._settle()

    async def run(self, pc=0, argument=0):
        """Start a task and run until it stops or halts, and then until the core sleeps."""
        self._run = run = Run()
        assert self.dut.idle.value
        self._drive(start=self.base + pc | argument << self.config.address_bits)
        await self._cycle(0, start=(A0, argument))
        for cycle in range(1, 100_000):
            if self._halted or self.dut.idle.value:
                await self._settle()
                return run
            await self._cycle(cycle)
            run.sleeps += self._was_asleep
        raise AssertionError("the task does not end")

    async def _settle(self):
        usual = self._refusals, self._pauses
        self._refusals = self._pauses = 0
        for _ in range(4):
            await self._cycle(None)
        assert self._was_asleep
        assert self.dut.idle.value == (not self._halted)
        self._refusals, self._pauses = usual

    def _drive(self, **values):
        for name, value in values.items():
            getattr(self.dut, name).value = int(value)

    def _read(self, *names):
        return [int(getattr(self.dut, name).value) for name in names]

    def _grant(self):
        return self._random.random() >= self._refusals

    def _word(self, address):
        start = address - self.base & ~3
        return int.from_bytes(self.memory[start : start + 4], "little")

    async def _cycle(self, cycle, start=None):
        stall = self._halted or self._stall_cycles > 0 or self._random.random() < self._pauses
        self._stall_cycles -= self._stall_cycles > 0
        noise = self._random.getrandbits(32)
        self._drive(
            clk=0,
            stall=stall,
            start_valid=start is not None,
            fetch__data=noise if self._fetched is None else self._fetched,
            data__read_data=noise if self._loaded is None else self._loaded,
        )
        await Timer(1, "ns")
        requests = self._requests()
        fetching, pc, accessing, address, extending = requests
        self._answer_fetch(fetching, pc)
        self._answer_data(accessing, address)
        stops = self.config.extension and self._answer_extension(extending, noise)
        self._drive(fma_ready=self._grant())
        await Timer(1, "ns")
        assert self._requests() == requests, "a request depends on a late input"

        retired, faulted = self._observe(cycle)
        assert not (stall and (retired or faulted or accessing or extending))
        self._task_write = (SP, self.config.stack_top & 0xFFFF_FFFF) if stops else start
        self._drive(clk=1)
        await Timer(1, "ns")
        assert not (self._was_asleep and self.dut.changed.value), "asleep, but state changed"

    def _requests(self):
        return [
            *self._read(*_REQUESTS),
            self.config.extension and int(self.dut.extension__valid.value),
        ]

    def _answer_fetch(self, valid, address):
        ready = self._grant()
        assert not valid or (address < self.code_end and address % 4 == 0)
        self._fetched = self._word(address) if valid and ready else None
        self._drive(fetch__ready=ready)

    def _answer_data(self, valid, address):
        ready, error = self._grant(), not 0 <= address - self.base < MEMORY_BYTES
        self._drive(data__ready=ready, data__error=error)
        self._loaded = None
        self._run.requests += valid
        if valid and ready and not error:
            size, write, lanes = self._read("data__size", "data__write", "data__write_data")
            assert address % (1 << size) == 0
            if write:
                written = lanes.to_bytes(4, "little")[address % 4 :][: 1 << size]
                start = address - self.base
                self.memory[start : start + len(written)] = written
            else:
                self._loaded = self._word(address)

    def _answer_extension(self, valid, noise):
        """Returns whether the task ends."""
        word, *operands = self._read("extension__instruction", "extension__rs1", "extension__rs2")
        self._drive(extension__stop=ends_task(word), extension__refuse=word == REFUSED)
        if valid and self._wait_cycles is None:
            self._wait_cycles = self._random.choice(self._waits)
        executes = valid and self._wait_cycles == 0
        if self.config.extension_waits:
            self._drive(extension__ready=executes if valid else noise & 1)
        if self.config.extension_returns:
            self._drive(extension__result=mix(*operands) if executes else noise)
        if valid:
            self._wait_cycles = None if executes else self._wait_cycles - 1
            self._halted = word == REFUSED
        if executes and not self._halted and not ends_task(word):
            self._run.sent.append(tuple(operands))
            self._stall_cycles = self._random.choice(self._stalls)
        return executes and ends_task(word)

    def _observe(self, cycle):
        run, bits = self._run, self.config.address_bits
        write, retire, fault, self._was_asleep = self._read(
            "writeback", "retire", "fault", "asleep"
        )
        write, retire = WRITEBACK.from_bits(write), retire_layout(bits).from_bits(retire)
        fault = fault_layout(bits).from_bits(fault)
        if self._task_write:
            assert (write.valid, write.register, write.value) == (1, *self._task_write)
        elif write.valid:
            assert self._just_retired
            assert write.register != 0
            run.steps[-1] = Step(run.steps[-1].pc, write.register, write.value)
        assert not (self._was_asleep and write.valid)

        self._just_retired = retire.valid
        if retire.valid:
            assert retire.instruction == self._word(retire.pc)
            assert retire.pc == int(self.dut.pc.value)
            run.steps.append(Step(retire.pc, 0, 0))
            run.cycles.append(cycle)
        if fault.valid:
            assert not retire.valid
            run.fault = Trap(fault.cause), fault.pc, fault.detail
            self._halted = True
        return retire.valid, fault.valid
