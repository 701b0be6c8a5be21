import random
import re
import struct
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from tests.cosim.sunway.host.cases import LOCKSTEP, MODEL, PLAN, device, line, run
from waferlab.cosim.run.failures import Stalled
from waferlab.cosim.sunway.backends.opening import open_backend
from waferlab.cosim.sunway.device import Device
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.toolchain.building import build
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.sunway.program import Program

APART = replace(PLAN, groups=1)  # each rank on a chip of its own
CASES = "pairs", "reductions", "movements", "communicators", "datatypes"
HALO = Path(__file__).parents[4] / "examples/sunway/halo"


@pytest.mark.parametrize("ranks", [1, 5])
@pytest.mark.parametrize("case", CASES)
def test_calls(case, ranks):
    assert run("mpi", case, ranks=ranks) == 0


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [2, 3, 7])
@pytest.mark.parametrize("case", CASES)
def test_calls_on_the_rtl(case, ranks):
    assert run("mpi", case, ranks=ranks, options=LOCKSTEP) == 0


@pytest.mark.parametrize("options", [MODEL, pytest.param(LOCKSTEP, marks=pytest.mark.slow)])
def test_messages_of_every_size_arrive_whole_and_in_order(options):
    """Rank 0 sends within its chip, and the others between chips."""
    with device("mpi", "bulk", ranks=3, plan=replace(PLAN, groups=2), options=options) as chip:
        sent = [random.Random(rank).randbytes(120_000) for rank in range(3)]
        for rank, data in enumerate(sent):
            chip.write("out", data, rank)
        chip.launch()
        assert [chip.read("in", rank=(rank + 1) % 3) == sent[rank] for rank in range(3)] == [
            True
        ] * 3


def test_the_network_has_the_presets_latency_and_rate(monkeypatch):
    def open_stock(plan, *rest):  # no RTL reads these keys, so the tiles need no new build
        return open_backend(replace(plan, arch=PLAN.arch), *rest)

    monkeypatch.setattr("waferlab.cosim.sunway.device.open_backend", open_stock)

    def cycles(size, **changes):
        plan = replace(APART, arch=replace(PLAN.arch, **changes))
        with device("mpi", "bounce", size, ranks=2, plan=plan, options=LOCKSTEP) as chip:
            chip.launch()
            return round(struct.unpack("<d", chip.read("seconds"))[0] * plan.arch.clock_mhz * 1e6)

    # Each of the two packets has a header of 64 bytes, and two words after its 120.
    first = cycles(120, network_latency=3000, network_rate=1000)
    later = cycles(120, network_latency=5000, network_rate=500)
    assert later - first == pytest.approx(2 * 2000 + 2 * 200, abs=20)


def test_the_status_is_that_of_the_lowest_rank_that_fails():
    assert run("mpi", "status", ranks=3) == 11


def test_abort_ends_every_rank(capfd):
    assert run("mpi", "abort", ranks=2) == 7
    said = capfd.readouterr().err
    assert said.startswith("MPI_Abort on rank 1: the job ends with the code 7\n")
    assert line("mpi.c", "abort") in said


MISUSES = {
    "early": "MPI_Barrier on rank .: it is called before MPI_Init",
    "late": "MPI_Barrier on rank .: it follows MPI_Finalize",
    "rank": "MPI_Send on rank .: the destination is rank 2, but the ranks are 0 to 1",
    "tag": "the tag -4 is negative",
    "count": "the count -1 is negative",
    "swapped": "0x43000000 is given as the datatype, but is none",
    "op": "the operation is not defined for that datatype",
    "wild": "the buffer at 0x8, for a message to rank ., is outside memory",
    "short": r"MPI_Irecv on rank .: the buffer has room for 4 bytes, but rank . sent 8(?s:.*)long",
    "other": "MPI_Barrier on rank 1: rank 0 called MPI_Bcast instead(?s:.*)that rank .*instead",
}


@pytest.mark.parametrize("case", MISUSES)
def test_misuse_is_an_error_with_the_users_line(case):
    with pytest.raises(RunError, match=MISUSES[case]) as caught:
        run("mpi", case, ranks=2, plan=APART)
    assert line("mpi.c", case) in str(caught.value)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (
            "unmatched",
            [
                "waits in MPI_Wait at {waits}",
                "has come from rank 1 with tag 4, which has exited (MPI_Irecv at {posted})",
                "a message from rank 1 with tag 3, which has exited (sent by MPI_Send at {sent})",
            ],
        ),
        ("missed", ["waits in MPI_Barrier at {missed}", "from rank 1, which has exited\n"]),
        ("headlong", ["waits in MPI_Send at {headlong}", "taken up by rank 1 with tag 1\n"]),
    ],
)
def test_a_hang_says_what_each_rank_waits_for(case, expected):
    with pytest.raises(Stalled) as caught:
        run("mpi", case, ranks=2)
    report = re.sub(r"\S*/mpi\.c", "mpi.c", str(caught.value))
    for each in expected:
        assert re.sub(r"{(\w+)}", lambda mark: line("mpi.c", mark[1]), each) in report


def test_a_call_that_the_library_lacks_is_refused_by_name(tmp_path):
    (source := tmp_path / "main.c").write_text(
        "#include <mpi.h>\nmain() { MPI_Win_fence(0, 0); }\n"
    )
    with pytest.raises(InputError, match="undefined symbol: MPI_Win_fence"):
        build(Program(PLAN, [source], []))


@pytest.mark.parametrize("ranks", [1, 4, 8])
def test_the_halo_exchange_gives_one_answer_on_any_ranks(ranks, capfd):
    rows, columns, steps = 16, 4, 2
    plate = np.zeros((rows + 2, columns))
    plate[1:-1, 1:-1] = (7 * np.arange(rows)[:, None] + np.arange(1, columns - 1) ** 2) & 63
    for _ in range(steps):
        across = plate[1:-1, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
        plate[1:-1, 1:-1] = 0.2 * (across + plate[:-2, 1:-1] + plate[2:, 1:-1])
    defines = {"ROWS": rows, "COLUMNS": columns, "STEPS": steps}
    executable = build(Program(PLAN, [HALO / "master.c"], [HALO / "slave.c"], defines))
    with Device(Job(executable, PLAN, ranks), max_cycles=1_000_000, **LOCKSTEP) as chip:
        chip.launch()
    squares = 0
    for cell in map(Fraction, plate.ravel()):  # the compiler fuses each product with its sum
        squares = Fraction(float(squares + cell * cell))
    assert capfd.readouterr().out.startswith(f"sum of squares: {float(squares):.17g}\n")
