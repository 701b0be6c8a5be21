"""The RTL's real traces, each with one thing made wrong."""

from functools import cache

import pytest

from tests.cosim.tensix.model.rig import HOME, PLAN, do, handle, issue, transfer
from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.backends.opening import open_backend
from waferlab.cosim.tensix.lockstep.lockstep import LockstepChecker
from waferlab.firmware.riscv.assembler import assemble
from waferlab.firmware.tensix.commands import LAYOUTS, Op, Src
from waferlab.firmware.tensix.cores import CORE, RAM_BASE, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.trace import DRAM, worker_layout

BARRIER = do("noc.barrier", 0xFF)
MEMORY, NEXT = {"x": 0, "y": 0}, {"x": 19, "y": 18}
PROGRAMS = {
    "work": {
        Core.READER: transfer("read", 0, 0, 2048, **MEMORY)
        + BARRIER
        + do("cb.push", handle(0, 1), 1),
        Core.UNPACK: do("cb.wait", handle(0, 1), 1) + issue(Op.UNPACK, src=Src.A),
        Core.MATH: issue(Op.COPY, src=Src.A) + issue(Op.COMMIT),
        Core.PACK: issue(Op.PACK, address=0x1000) + do("cb.push", handle(1, 1), 1),
        Core.WRITER: do("cb.wait", handle(1, 1), 1)
        + f"li t0, 0x1000\nlw a1, 0(t0)\nsw a1, 4(t0)\nli t0, {RAM_BASE}\nsw a1, 0(t0)\n"
        + transfer("write", 0x1000, 0x1000, 64, **MEMORY)
        + BARRIER,
    },
    "no": {Core.MATH: do("cb.holds", handle(0, 1), 1)},
    "yes": {Core.MATH: do("cb.fits", handle(0, 1), 1)},
    "pop": {Core.MATH: do("cb.pop", handle(0, 1), 1)},
    "source": {Core.WRITER: transfer("write", 0, 0, 2000, **NEXT) + "sw a0, 1996(zero)"},
}
SEEDED = [(Memory("dram", 0), bytes(range(256)) * 8)]


def load(target, name):
    for memory, data in SEEDED:
        target.poke([memory], 0, data)
    for core, source in PROGRAMS[name].items():
        image = assemble(source + "\nstop", CORE.instructions)
        target.poke([Memory("code", HOME, core)], 0, image.data)


@cache
def recorded(name):
    traces = []
    with open_backend(PLAN, RunOptions(lockstep=True, threads=1), [traces.append]) as chip:
        load(chip, name)
        chip.start({HOME: list(PROGRAMS[name])})
        assert chip.run(10_000).asleep
    return traces


def replay(name, traces):
    checker = LockstepChecker(PLAN)
    load(checker, name)
    for each in traces:
        checker(each)
    checker.quiet()


def offset(layout, path):
    at = 0
    for name in path.split("."):
        at, layout = at + layout.offsets[name], layout.fields[name]
    return at


def bit(path):
    return 1 << offset(worker_layout(PLAN.arch), path)


def cycles_with(traces, path):
    return [at for at, each in enumerate(traces) if each.workers.get(HOME, 0) & bit(path)]


def changed(traces, at, change):
    workers = {**traces[at].workers, HOME: change(traces[at].workers[HOME])}
    return [*traces[:at], traces[at]._replace(workers=workers), *traces[at + 1 :]]


def with_field(word, path, **values):
    layout = worker_layout(PLAN.arch)
    for name in path.split("."):
        layout = layout.fields[name]
    return word & ~(((1 << layout.width) - 1) * bit(path)) | layout.pack(**values) * bit(path)


def caught(name, traces, message):
    with pytest.raises(Mismatch, match=message) as raised:
        replay(name, traces)
    return raised.value


@pytest.mark.parametrize("name", PROGRAMS)
def test_true_traces_pass(name):
    replay(name, recorded(name))


@pytest.mark.parametrize(
    ("part", "field", "message"),
    [
        ("reader.retire", "instruction", "the reader core retires"),
        ("reader.writeback", "value", "the reader core writes a register"),
        ("reader.writeback", "valid", "does not write a register"),
        ("writer.waiting", "rs1", "the writer core waits, at `noc.barrier"),
        ("writer.l1", "data", "stores at 0x1004"),
        ("writer.l1", "write", "4 bytes at 0x1004"),
        ("writer.ram", "valid", "a store at 0xffb00000"),
        ("noc0.sent", "flit.address", "NoC 0 is given a flit"),
        ("noc0.sent", "flit.last", "NoC 0 is given a flit"),
        ("noc0.sent", "valid", "delivers a flit"),
        ("noc0.received", "flit.core", "NoC 0 delivers a flit"),
        ("noc0.received", "valid", "never delivered|the writer core retires"),
        ("noc0.source", "word", "interface reads L1"),
        ("noc0.sink", "data", "interface writes L1 at 0x7e0"),
        ("noc0.sink", "valid", "retires, at `noc.barrier"),
        ("compute.math.taken", "command", "the math queue takes"),
        ("compute.unpacker_a", "word", r"UNPACK\(src=1\) reads L1"),
        ("compute.unpacker_a", "valid", "waits for SRC_A"),
        ("compute.packer", "data", r"PACK\(address=4096\) writes at"),
        ("compute.packer", "valid", "PUSH.* waits for earlier commands"),
        ("compute.dst", "row", r"COPY\(src=1\) leaves 32 wrong elements in slot 0"),
        ("compute.dst", "slot", r"COPY\(src=1\) writes Dst"),
    ],
)
def test_a_wrong_field(part, field, message):
    traces = recorded("work")
    last = cycles_with(traces, part)[-1]
    caught("work", changed(traces, last, lambda word: word ^ bit(f"{part}.{field}")), message)


def test_a_mismatch_names_its_cycle_and_its_instruction():
    traces = recorded("work")
    last = cycles_with(traces, "writer.ram")[0]
    error = caught(
        "work", changed(traces, last, lambda word: word ^ bit("writer.ram.data")), "stores at"
    )
    code = assemble(PROGRAMS["work"][Core.WRITER], CORE.instructions)
    pc = next(pc for pc, line in code.lines.items() if "sw a1, 0(t0)" in line.text)
    assert (error.cycle, error.origin, error.core) == (traces[last].cycle, (*HOME, pc), Core.WRITER)


def test_a_wrong_row_of_dram():
    traces = list(recorded("work"))
    at = next(
        n for n, each in enumerate(traces) if each.dram.get(0, 0) >> DRAM.offsets["channel0"] & 1
    )
    traces[at] = traces[at]._replace(
        dram={0: traces[at].dram[0] ^ 1 << offset(DRAM, "channel0.row")}
    )
    caught("work", traces, r"the DRAM port at \(0, 0\)")


def test_a_flit_that_takes_an_extra_link():
    traces = list(recorded("work"))
    traces[0] = traces[0]._replace(routers={((3, 3), 1): 1})
    caught("work", traces, r"left the router at \(3, 3\), on NoC 1")


def test_a_command_that_is_taken_too_soon():
    traces = recorded("work")
    at = cycles_with(traces, "compute.pack.taken")[0]
    pc = traces[at].workers[HOME] // bit("compute.pack.taken.pc") % 2**20
    command = LAYOUTS[Op.PACK].pack(op=Op.PACK, address=0x1000)
    early = changed(
        traces,
        at - 20,
        lambda w: with_field(w, "compute.pack.taken", valid=1, command=command, pc=pc),
    )
    caught("work", early, "waits for DST")


@pytest.mark.parametrize(
    ("name", "missing", "message"),
    [
        ("yes", "math.retire", "the math core sleeps"),
        ("work", "compute.finished", "the math queue sleeps"),
        ("source", "noc0.source", "the endpoint at .* sleeps"),
    ],
)
def test_a_chip_that_falls_asleep_too_soon(name, missing, message):
    traces = recorded(name)
    caught(name, traces[: cycles_with(traces, missing)[0 if name == "yes" else -1]], message)


def test_a_poll_may_say_no_but_not_yes_in_error():
    def flipped(name):
        traces = recorded(name)
        at = cycles_with(traces, "math.writeback")[-2]
        return changed(traces, at, lambda word: word ^ bit("math.writeback.value"))

    replay("yes", flipped("yes"))
    caught("no", flipped("no"), "at `cb.holds")


@pytest.mark.parametrize("name", ["pop", "source"])
@pytest.mark.parametrize("field", ["valid", "cause", "detail", "other_pc"])
def test_a_fault_must_happen_and_be_right(name, field):
    traces = recorded(name)
    (at,) = cycles_with(traces, "fault")
    wrong = changed(traces, at, lambda word: word ^ bit(f"fault.{field}"))
    caught(name, wrong, "NO_DATA" if name == "pop" else "SOURCE_CHANGED|no fault")


def test_a_fault_must_have_a_reason():
    fault = {"valid": 1, "cause": Fault.NO_ROOM, "core": Core.MATH}
    caught(
        "yes", changed(recorded("yes"), 2, lambda w: with_field(w, "fault", **fault)), "no fault"
    )
