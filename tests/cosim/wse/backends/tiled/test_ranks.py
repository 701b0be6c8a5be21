"""What a user sees of a job under mpiexec, and above all when it goes wrong."""

import json
import os
import signal
import sys
import textwrap

import numpy as np
import pytest

from tests.support.marks import slow
from tests.support.ranks import SCRIPTS, mpiexec, started
from waferlab.cosim import Device
from waferlab.firmware import InputError, Program

WAFERLAB = SCRIPTS / "waferlab"
PROMPTLY = 120  # seconds, after which a job that has nothing to compile has hung

PRELUDE = """\
import os, signal, sys, time, warnings
import numpy as np
from mpi4py import MPI
from waferlab.cosim import Device
from waferlab.firmware import Program, Rect, RunError, assemble
from waferlab.firmware.wse.kernel import Expected, Kernel

RANK = MPI.COMM_WORLD.rank
SOURCE = '''
main:   host.done
stall:  task.end
fault:  lw t0, 6(zero)
spin:   j spin
        .bss
data:   .zero 32768
'''

def everywhere(width=2, height=3):
    program = Program(width, height)
    program.place(assemble(SOURCE))
    return program
"""
KERNEL = """
def build(job):
    {build}
    return everywhere()

def run(job, device):
    {run}
    return dict()

KERNEL = Kernel(outputs=(), build=build, run=run, expect=lambda job: dict())
"""


@pytest.fixture(scope="module", autouse=True)
def _compiled():
    with Device(Program(2, 3)):
        pass


@pytest.fixture
def kernel(tmp_path):
    """The command that runs a kernel with these lines in it."""

    def command(build="pass", run="device.launch('main')"):
        (tmp_path / "kernel.py").write_text(PRELUDE + KERNEL.format(build=build, run=run))
        return WAFERLAB, "run", tmp_path / "kernel.py"

    return command


def script(text):
    return sys.executable, "-c", PRELUDE + textwrap.dedent(text)


def ended(ranks, command, status, **options):
    job = mpiexec(ranks, *command, **{"timeout": PROMPTLY, **options})
    assert job.returncode == status, job.stdout + job.stderr
    return job


def complaints(job):
    """All but the lines of progress, which a busy machine prints."""
    return [line for line in job.stderr.splitlines() if not line.endswith(" s)")]


def test_one_report_is_printed_and_one_output_saved(tmp_path):
    reports = {}
    ended(1, (WAFERLAB, "run", "gemv", "--mesh", "1x1"), 0)  # a first build announces itself
    for ranks in (1, 3):
        output = f"y={tmp_path}/{ranks}.npy"
        command = WAFERLAB, "run", "gemv", "--mesh", "1x3", "--json", "--output", output
        job = ended(ranks, command, 0)
        assert complaints(job) == []
        reports[ranks] = json.loads(job.stdout)
        assert (reports[ranks]["ok"], reports[ranks]["ranks"]) == (True, ranks)
    assert reports[1]["cycles"] == reports[3]["cycles"]
    np.testing.assert_array_equal(np.load(tmp_path / "1.npy"), np.load(tmp_path / "3.npy"))


@pytest.mark.slow
def test_a_warning_is_printed_once(kernel):
    job = ended(2, kernel(build="warnings.warn('careful')"), 0)
    assert complaints(job) == ["warning: careful"]


def test_each_rank_holds_only_its_band():
    text = """
        from waferlab.cosim.wse.backends.tiled import open_tiled
        with open_tiled(everywhere().arch, 2, 7) as backend:
            bands = MPI.COMM_WORLD.gather(list(backend.band.rows))
        if RANK == 0:
            print(bands)
    """
    assert ended(3, script(text), 0).stdout == "[[0, 1], [2, 3], [4, 5, 6]]\n"


def test_each_communicator_has_a_mesh_of_its_own(tmp_path):
    text = f"""
        pair = MPI.COMM_WORLD.Split(RANK // 2)
        size = 3 + RANK // 2
        options = dict(communicator=pair, trace={str(tmp_path)!r} + f"/{{RANK // 2}}.json")
        with Device(everywhere(2, size), **options) as device:
            device.write("data", np.uint8([10 + RANK // 2]))
            for _ in range(size):
                device.launch("main")
            own = list(device._host.backend.band.rows), int(device.read("data", np.uint8, 1).sum())
        found = MPI.COMM_WORLD.gather(own)
        if RANK == 0:
            print(found)
    """
    found = [([0], 60), ([1, 2], 60), ([0, 1, 2, 3], 88)]
    assert ended(3, script(text), 0).stdout == f"{found}\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.json", "1.json"]


def test_a_rank_that_leaves_its_communicator_early_is_missed():
    text = """
        try:
            with Device(everywhere(), communicator=MPI.COMM_WORLD) as device:
                if RANK == 1:
                    raise KeyError
                device.launch("main")
        except (KeyError, RunError) as error:
            os.write(1, f"{error}".encode())
    """
    assert ended(2, script(text), 0).stdout == "rank 1 of 2 ended while the others still needed it"


def test_what_is_no_communicator_is_refused():
    with pytest.raises(InputError, match="communicator must be one of mpi4py's, not 'world'"):
        Device(Program(1, 1), communicator="world").__enter__()


@pytest.mark.parametrize("function", ["fault", slow("stall")])
def test_a_failure_of_the_mesh_reads_as_without_ranks(kernel, function):
    command = kernel(run=f"device.launch('{function}', Rect(1, 2))")
    alone, shared = (complaints(ended(ranks, command, 1)) for ranks in (1, 3))
    assert "(1, 2)" in "".join(alone)
    assert shared == alone


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--mesh", "4x1"), "error: 2 ranks are too many for a mesh of height 1: each needs a row"),
        (("--backend", "model"), "error: only the tiled back end can run under mpiexec, not model"),
        (("--seed", "x"), "Error: Invalid value for '--seed': 'x' is not a valid integer range."),
    ],
)
def test_bad_input_is_refused_once(arguments, message):
    job = ended(2, (WAFERLAB, "run", "gemv", *arguments), 2)
    assert (job.stdout, complaints(job).count(message)) == ("", 1)


@pytest.mark.slow
def test_mpi4py_is_asked_for(tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError")
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    job = ended(2, (WAFERLAB, "run", "gemv"), 2, env=os.environ | {"PYTHONPATH": path})
    assert complaints(job) == [
        "error: running as 2 ranks needs mpi4py and MPI: pip install 'waferlab[mpi]'"
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("rank", "step"), [(0, "run"), (1, "build"), (2, "run")])
def test_an_exception_on_one_rank_ends_the_job(kernel, rank, step):
    job = ended(3, kernel(**{step: f"1 / (RANK - {rank})"}), 2)
    cause, _source = complaints(job)
    assert cause.startswith(f"rank {rank} of 3: ")
    assert "ZeroDivisionError" in cause


def test_a_rank_that_is_killed_ends_the_job(kernel):
    command = kernel(run="RANK == 1 and os.kill(os.getpid(), signal.SIGKILL)")
    job = mpiexec(3, *command, timeout=PROMPTLY)
    assert job.returncode != 0
    assert "signal 9" in job.stdout + job.stderr


@pytest.mark.slow
@pytest.mark.parametrize("target", ["mpiexec", "one rank"])
def test_ctrl_c_ends_the_job(kernel, target):
    run = "device.launch('spin', wait=False); RANK == 1 and os.write(1, b'%d\\n' % os.getpid())"
    with started(3, *kernel(run=run)) as job:
        rank = int(job.stdout.readline())
        os.kill(job.pid if target == "mpiexec" else rank, signal.SIGINT)
        _, stderr = job.communicate(timeout=PROMPTLY)
    assert job.returncode == 130
    assert stderr.count("error: interrupted") == 1
    assert "Traceback" not in stderr


def test_a_script_that_fails_everywhere_shows_one_traceback():
    job = ended(3, script("with Device(everywhere()) as device: device.launch('fault')"), 1)
    assert job.stderr.count("Traceback") == 1
    assert "Faulted" in job.stderr


@pytest.mark.slow
def test_a_script_that_fails_on_one_rank_before_it_opens_a_device():
    job = ended(3, script("1 / (RANK - 1)\nwith Device(everywhere()): pass"), 1)
    assert job.stderr.startswith("rank 1 of 3: Traceback")
    assert job.stderr.count("Traceback") == 1
    assert "ZeroDivisionError" in job.stderr


@pytest.mark.slow
def test_a_rank_that_quietly_exits_is_named():
    job = ended(3, script("RANK == 2 and sys.exit()\nwith Device(everywhere()): pass"), 1)
    assert job.stderr.count("rank 2 of 3 ended while the others still needed it") == 1


@pytest.mark.slow
def test_a_failed_rank_does_not_wait_for_ever_for_one_that_is_elsewhere():
    text = """
        import waferlab.cosim.run.mpi
        waferlab.cosim.run.mpi.GRACE_SECONDS = 0.1
        1 / (RANK - 1)
        MPI.COMM_WORLD.Barrier()
    """
    assert "ZeroDivisionError" in ended(2, script(text), 1).stderr


@pytest.mark.slow
def test_a_rank_that_never_starts_is_not_awaited_for_ever():
    text = """
        import faulthandler, os
        later = faulthandler.dump_traceback_later
        faulthandler.dump_traceback_later = lambda _seconds, **options: later(3, **options)
        if os.environ["PMI_RANK"] == "0":
            import waferlab.cosim
    """
    job = mpiexec(2, sys.executable, "-c", textwrap.dedent(text), timeout=PROMPTLY)
    assert job.returncode != 0
    assert "wait_for_every_rank_to_start" in job.stderr


@pytest.mark.parametrize(
    "call", ['read("data", np.uint8, 1 + RANK)', 'write("data", np.uint8([RANK]))']
)
def test_ranks_that_make_different_calls_are_told_so(call):
    text = f"""
        with Device(everywhere()) as device:
            device.{call}
    """
    assert ended(2, script(text), 1).stderr.count("the ranks are out of step") == 1


@pytest.mark.slow
def test_one_rank_out_of_memory_raises_on_all_and_they_can_go_on():
    text = """
        import resource
        data = np.ones((64, 64, 32768), np.uint8)
        unlimited = resource.getrlimit(resource.RLIMIT_AS)
        try:
            with Device(everywhere(64, 64), threads=1) as device:
                if RANK == 1:
                    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                    resource.setrlimit(resource.RLIMIT_AS, (used + (16 << 20), unlimited[1]))
                device.write("data", data)
        except RunError as error:
            os.write(1, f"{error}\\n".encode())
        resource.setrlimit(resource.RLIMIT_AS, unlimited)
        with Device(everywhere()) as device:
            device.launch("main")
    """
    # A second malloc arena would hold 64 MB of addresses that the limit has already counted.
    job = ended(2, script(text), 0, env=os.environ | {"MALLOC_ARENA_MAX": "1"})
    lines = job.stdout.splitlines()
    assert lines == ["the simulation has run out of memory (rank 1 of 2)"] * 2


@pytest.mark.slow
def test_a_sleep_violation_in_one_band_is_reported_once():
    text = """
        from tests.cosim.wse.backends.tiled.changed_tile import ChangedTile, reading_rows
        with Device(reading_rows(3, 3), tile=ChangedTile, sleep="check"):
            pass
    """
    job = mpiexec(2, *script(text))
    assert job.returncode == 1
    assert job.stderr.count("restless while it said that it was asleep (rank 1 of 2)") == 1
