import struct
from dataclasses import replace

import pytest

from tests.cosim.sunway.host.cases import HERE, LOCKSTEP, MODEL, PLAN, device, executable, line, run
from tests.firmware.riscv import elf_writer
from waferlab.cosim.run.failures import CycleLimit, Faulted, Stalled
from waferlab.cosim.sunway.device import Device
from waferlab.cosim.sunway.diagnose import Watchdog
from waferlab.cosim.sunway.host import running
from waferlab.cosim.sunway.job import Job
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE
from waferlab.firmware.sunway.program import Program


def test_variables_are_written_before_a_launch_and_read_after_it():
    program = Program(replace(PLAN, groups=2), [HERE / "linux.c"], [HERE / "linux_slave.c"])
    with Device(program, **LOCKSTEP) as chip:
        chip.write("given", struct.pack("<4q", 1, 2, 3, 40))
        chip.write("given", struct.pack("<q", 2), rank=1)
        cycles = chip.launch()
        assert [chip.read("answer", 1, rank)[0] for rank in range(2)] == [41, 42]
        with pytest.raises(InputError, match="runs only once"):
            chip.launch()
    assert cycles == chip.cycles > 0
    assert chip.checked > 0
    assert 0 < chip.event_totals()["instructions"] < 4 * cycles


def test_a_wrong_variable_is_refused():
    with device("linux") as chip:
        with pytest.raises(InputError, match="no variable answr; did you mean answer"):
            chip.read("answr")
        with pytest.raises(InputError, match="answer has 8 bytes, not 9"):
            chip.write("answer", bytes(9))
        with pytest.raises(InputError, match="main is not a variable in main memory"):
            chip.read("main")
        with pytest.raises(InputError, match="the ranks are 0 to 0, not 1"):
            chip.read("answer", rank=1)
    with pytest.raises(InputError, match="not open"):
        chip.read("answer")


def test_a_status_other_than_0_fails_a_launch():
    assert run("linux", "status", 259) == 3
    with device("linux", "status", 3) as chip, pytest.raises(RunError, match="with status 3"):
        chip.launch()


def test_a_program_may_exit_while_its_cpes_run():
    assert run("linux", "leave") == 0


@pytest.mark.parametrize("in_ldm", [True, False])
def test_where_the_cpes_stacks_are(in_ldm, capfd):
    run("linux", "stacks", stacks_in_ldm=in_ldm, cpe_stack_bytes=1 << 20)
    first, second = (int(each, 16) for each in capfd.readouterr().out.split())
    assert LDM_BASE < first < CODE_BASE if in_ldm else first > MAIN_BASE
    assert second - first == (0 if in_ldm else 1 << 20)


@pytest.mark.parametrize("options", [MODEL, LOCKSTEP], ids=["model", "rtl"])
def test_a_hang_and_a_fault_have_lines(options):
    with pytest.raises(Stalled) as hang:
        run("linux", "hang", options=options)
    assert line("linux.c", "join") in str(hang.value)
    assert line("linux_slave.c", "flag") in str(hang.value)
    with pytest.raises(Faulted) as fault:
        run("linux", "wild", options=options)
    assert (fault.value.cause, fault.value.detail) == (Fault.BAD_ADDRESS, 2)
    assert line("linux.c", "wild") in str(fault.value)


def test_the_limit_is_met_exactly():
    with device("linux", "endless", options={**LOCKSTEP, "max_cycles": 5001}) as chip:
        with pytest.raises(CycleLimit) as caught:
            chip.launch()
    assert chip.cycles == 5001
    assert line("linux.c", "endless") in str(caught.value)


def test_an_interrupt_says_where_the_cores_are(monkeypatch):
    def interrupt(watchdog, cycles, expects):
        if cycles > 8000:
            raise KeyboardInterrupt

    monkeypatch.setattr(Watchdog, "is_hung", interrupt)
    with device("linux", "endless") as chip, pytest.raises(KeyboardInterrupt) as caught:
        chip.launch()
    assert line("linux.c", "endless") in caught.value.__notes__[0]


def test_cycles_do_not_depend_on_how_the_host_slices_a_run(monkeypatch):
    def cycles():
        with device("mpi", "ring", ranks=2, plan=replace(PLAN, groups=1), options=LOCKSTEP) as chip:
            return chip.launch(), chip.event_totals()

    usual = cycles()
    monkeypatch.setattr(running, "SLICE", 37)
    assert cycles() == usual


def refusal(path, arch=PLAN.arch):
    with pytest.raises(InputError) as caught:
        Device(Job(path, replace(PLAN, arch=arch)))
    return str(caught.value)


def test_what_is_not_our_executable_is_refused(tmp_path):
    ours, path = executable("linux").read_bytes(), tmp_path / "prog"
    note = b"waferlab\0\0\0\0\1\0\0\0"
    assert ours.count(note) == 1
    cases = {
        "is not an ELF file": b"#!/bin/sh\n",
        "is for another processor (Sunway's SW64), not for RISC-V; build it again from its "
        "sources": ours[:18] + b"\x16\x99" + ours[20:],
        "is for 32-bit RISC-V": elf_writer.executable(elf_writer.text(0, bytes(8))),
        "is not a program for waferlab's Sunway machine": ours.replace(note, b"x" + note[1:]),
        "has format version 2, and this waferlab reads up to version 1": ours.replace(
            note, note.replace(b"\1", b"\2")
        ),
        "is cut short": ours[:-100],
    }
    for message, data in cases.items():
        path.write_bytes(data)
        assert refusal(path).startswith(f"{path} {message}")


def test_a_program_too_large_for_the_preset_is_refused(tmp_path):
    data, path = bytearray(executable("linux").read_bytes()), tmp_path / "prog"
    ldm_size = struct.unpack_from("<Q", data, 32)[0] + 40  # in the first program header
    struct.pack_into("<Q", data, ldm_size, 20_000)
    path.write_bytes(data)
    assert refusal(path, replace(PLAN.arch, ldm_bytes=16384)) == (
        f"{path} does not fit: it needs 20,000 bytes of each LDM, and sw26010-small has room for "
        "16,384 (the preset's ldm_bytes)"
    )


def test_code_inlined_from_a_library_header_has_the_line_of_the_call(tmp_path):
    (source := tmp_path / "main.cpp").write_text(
        "#include <utility>\n"
        "long *volatile place, kept;\n"
        "int main() {\n"
        "    long *target = place;\n"
        "    kept = std::exchange(*target, 5);\n"
        "}\n"
    )
    with Device(Program(replace(PLAN, groups=1), [source], []), **MODEL) as chip:
        with pytest.raises(Faulted, match=r"main\.cpp:5: kept = std::exchange"):
            chip.launch()
