import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from waferlab.cosim.run import limits
from waferlab.cosim.wse.backends import tiled
from waferlab.cosim.wse.link.counters import UNTIMED
from waferlab.tools.cli import main

SMALL = ("--set", "rows=5", "--set", "columns=7")
INPUTS = ("--input", "A=A.npy", "--input", "x=x.npy", "--input", "b=b.npy")
USER_KERNEL = """\
import numpy as np
from waferlab.firmware import Program, assemble
from waferlab.firmware.wse.kernel import Expected, Kernel, Setting

def build(job):
    program = Program(job.width, job.height, job.arch)
    program.place(assemble(f"main: {job.settings['code']}\\ntask.end\\n.data\\nout: .word 7"))
    return program

def run(job, device):
    device.launch("main")
    return {"out": device.read("out", np.int32).ravel()}

KERNEL = Kernel(
    outputs=("out",),
    settings={"code": Setting("", default="host.done"), "answer": Setting("", int, 7)},
    build=build,
    run=run,
    expect=lambda job: {"out": Expected([49 / job.settings["answer"]] * job.width * job.height)},
)
"""


@pytest.fixture(autouse=True)
def arrays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(USER_KERNEL)
    random = np.random.default_rng(0)
    shapes = {"A": (37, 53), "x": (53,), "b": (37,)}
    found = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    for name, array in found.items():
        np.save(name, array)
    return found


def run(*arguments, kernel="gemv", backend="model", mesh="3x2"):
    command = ["run", kernel, "--mesh", mesh, "--backend", backend, *arguments]
    return CliRunner().invoke(main, command, catch_exceptions=False)


def product(*arguments, **options):
    result = run(*arguments, "--output", "y=y.npy", "--json", **options)
    assert result.exit_code == 0, result.output
    return np.load("y.npy"), json.loads(result.stdout)


def refusal(*arguments, **options):
    result = run(*arguments, **options)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_the_rtl_is_right_and_bit_identical_to_the_model(arrays, dtype):
    on_model, untimed = product(*INPUTS, "--set", f"dtype={dtype}")
    on_rtl, report = product(*INPUTS, "--set", f"dtype={dtype}", "--lockstep", backend="tiled")
    assert on_rtl.tobytes() == on_model.tobytes()
    tolerance = {"f32": 1e-5, "f16": 0.05}[dtype]
    np.testing.assert_allclose(on_rtl, arrays["A"] @ arrays["x"] + arrays["b"], atol=tolerance)
    assert report["ok"]
    assert report["checked"] > 37 * 53 / 4
    assert report["cycles"] == {"f32": 558, "f16": 319}[dtype]
    width = {"f32": 1, "f16": 4}[dtype]
    assert report["utilisation"] == pytest.approx(37 * 53 / (6 * width * report["cycles"]))
    events = report["events"]
    assert {name: events[name] for name in UNTIMED} == {n: untimed["events"][n] for n in UNTIMED}
    assert 0 < events["awake_cycles"] + events["stalled_cycles"] <= 6 * (report["cycles"] + 2)
    assert events["sram_accesses"] > events["multiply_adds"] / 2


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "cycles"), [("wse3", 410), ("small", 560)])
def test_cocotb_runs_the_other_presets(arch, cycles):
    arguments = *INPUTS, "--set", "dtype=f16"
    y, report = product(*arguments, "--arch", arch, backend="cocotb", mesh="2x2")
    assert y.tobytes() == product(*arguments, mesh="2x2")[0].tobytes()
    assert report["cycles"] == cycles


def test_events_are_reported_for_the_whole_mesh():
    # Blocks are 19 x 18. Each column of PEs passes on x once, and each row passes on y twice.
    events = product(*INPUTS)[1]["events"]
    assert (events["multiply_adds"], events["hops"]) == (6 * 19 * 18, 3 * 18 + 2 * 2 * 19)
    assert [name for name, total in events.items() if total is not None] == list(UNTIMED)
    table = [" ".join(row.split()) for row in run(*INPUTS).stdout.splitlines()]
    assert "multiply-adds 2,052 (342.0 a PE)" in table


def test_a_file_gives_the_tile(tmp_path):
    (tmp_path / "narrow.toml").write_text('base = "wse3"\nlanes = 2')
    y, report = product(*INPUTS, "--arch", "narrow.toml")
    assert y.tobytes() == product(*INPUTS)[0].tobytes()
    fields = report["arch_fields"]
    assert (report["arch"], fields["generation"], fields["lanes"]) == ("narrow", 3, 2)
    (tmp_path / "narrow.toml").write_text("lanes = 3")
    assert "narrow.toml: lanes must be 2, 4, 8 or 16" in refusal("--arch", "narrow.toml")


def test_the_table_on_cocotb():
    table = run(*SMALL, backend="cocotb").stdout
    for label in (
        "cycles",
        "FMAC utilisation",
        "values checked in lockstep",
        "error against numpy",
    ):
        assert f"\n{label}  " in table


def test_the_default_is_tiled_without_lockstep():
    table = CliRunner().invoke(main, ["run", "allreduce"]).stdout
    assert "4x4 wse2, on tiled" in table
    assert "\ncycles  " in table
    assert "lockstep" not in table


@pytest.mark.parametrize(
    ("flags", "recorded"),
    [
        ("--threads 2", {"threads": 2}),
        ("--no-sleep", {"sleep": "simulate"}),
        ("--check-sleep", {"sleep": "check"}),
    ],
)
def test_the_engines_options_reach_it_and_the_report(flags, recorded, monkeypatch):
    given, real = {}, tiled.open_tiled

    def open_tiled(*mesh, program, recorder, **options):
        given.update(options)
        return real(*mesh, program=program, recorder=recorder, **options)

    monkeypatch.setattr(tiled, "open_tiled", open_tiled)
    _, report = product(*SMALL, *flags.split(), backend="tiled")
    assert given == recorded
    defaults = {"threads": None, "sleep": None, "lockstep": False, "checked": None, "ok": True}
    assert (defaults | recorded).items() <= report.items()


def test_a_run_that_cannot_fit_is_bad_input(monkeypatch):
    monkeypatch.setattr(limits, "available_bytes", lambda: 10**8)
    assert "needs about" in refusal(kernel="allreduce", backend="tiled", mesh="300x300")


def test_an_example_that_cannot_fit_is_bad_input(tmp_path):
    huge = "example=lambda job, random: {'x': np.empty(1 << 58)}, build="
    (tmp_path / "mine.py").write_text(USER_KERNEL.replace("build=", huge))
    assert "the kernel's example does not fit in memory" in refusal(kernel="mine.py")


def test_an_unknown_operation_is_refused_before_the_run(tmp_path):
    work = "work=lambda job: Work(1, 'fma'), build="
    source = USER_KERNEL.replace("build=", work).replace("Setting\n", "Setting, Work\n")
    (tmp_path / "mine.py").write_text(source)
    assert "fma is no tensor operation" in refusal("--set", "code=ebreak", kernel="mine.py")


def test_json_holds_what_repeats_the_run(arrays):
    y, report = product(*INPUTS, "--seed", "4")
    np.testing.assert_allclose(y, arrays["A"] @ arrays["x"] + arrays["b"], atol=1e-5)
    wanted = {"ok": True, "cycles": None, "checked": None, "mesh": "3x2", "seed": 4}
    wanted |= {"arch": "wse2", "backend": "model", "lockstep": False}
    assert wanted.items() <= report.items()
    assert 0 < report["outputs"]["y"]["error"] < report["outputs"]["y"]["bound"] < 1e-4
    assert report["versions"]["numpy"] == np.__version__


def test_the_seed_picks_the_example_and_the_table_says_so():
    first, again, other = (product(*SMALL, "--seed", seed)[0].tolist() for seed in "112")
    assert first == again != other
    assert "A 5x7, x 7, b 5 (random, seed 1)" in run(*SMALL, "--seed", "1").stdout


@pytest.mark.parametrize("dtype", [">f4", "f8", ">f8", "i8", "u1", "?"])
def test_arrays_are_converted_as_numpy_would(dtype):
    a = np.asfortranarray(np.arange(15).reshape(3, 5) / 3).astype(dtype)
    x = np.arange(5).astype(dtype)
    np.save("A", a)
    np.save("x", x)
    given, _ = product(*INPUTS[:4])
    np.save("A", np.ascontiguousarray(a, np.float32))
    np.save("x", x.astype(np.float32))
    assert given.tobytes() == product(*INPUTS[:4])[0].tobytes()
    np.testing.assert_allclose(given, a.astype(float) @ x, rtol=1e-6)


def test_a_value_too_big_for_the_format_is_refused():
    np.save("b", np.full(37, 1e300))
    assert "b does not fit float32: b[0] is 1e+300, and would become inf" in refusal(*INPUTS)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(52), "A is 37 x 53, so x must have shape (53,), not (52,)"),
        (np.zeros(53, complex), "x.npy holds complex128 values"),
        (np.zeros(53, object), "x.npy holds object values"),
        (np.zeros(53, "U1"), "not real numbers"),
    ],
)
def test_bad_arrays(array, message):
    np.save("x", array)
    assert message in refusal(*INPUTS)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-10], "cut off: its array lacks 10 bytes"),
        (lambda data: data[:40], "cut off or damaged"),
        (lambda data: data[:3], "cut off or damaged"),
        (lambda data: data.replace(b"}", b" ", 1), "cut off or damaged"),
        (lambda _: b"", "is empty"),
        (lambda _: b"1,2,3\n", "not a .npy file"),
        (lambda _: b"PK\3\4", ".npz"),
    ],
)
def test_bad_files(tmp_path, damage, message):
    path = tmp_path / "A.npy"
    path.write_bytes(damage(path.read_bytes()))
    assert message in refusal(*INPUTS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--input A=A.npy", "the input x (the vector that it multiplies) is missing"),
        ("--input a=A.npy", "no input named a: it has A, x, b"),
        ("--input A=x.npy --input x=x.npy", "A must be a matrix"),
        ("--input A=no.npy --input x=x.npy", "no.npy: No such file"),
        ("--input A=A.npy --input x=x.npy --set rows=3", "rows is set to 3, but A has 37"),
        ("--input A.npy", "NAME=FILE.npy"),
        ("--set rows=1 --set rows=2", "rows is given twice"),
        ("--set size=1", "no setting named size"),
        ("--set rows=0", "rows cannot be '0'"),
        ("--set dtype=f64", "choose from f32, f16"),
        ("--set rows=1000000 --set columns=1000000", "more than its 49,152"),
        ("--output z=z.npy", "no output named z"),
        ("--output y=no/y.npy", "no/y.npy: No such file"),
        ("--mesh 4", "WIDTHxHEIGHT"),
        ("--mesh 0x4", "1 to 2048"),
        ("--arch wse9", "no preset is named"),
        ("--waves w.vcd", "the model back end has no waves option"),
        ("--lockstep", "has no lockstep option: use tiled or cocotb"),
        ("--threads 2", "has no threads option: use tiled"),
        ("--threads 0", "--threads"),
        ("--check-sleep", "has no sleep option: use tiled"),
    ],
)
def test_bad_arguments(arguments, message):
    assert message in refusal(*arguments.split())


def test_a_huge_matrix_is_refused_unread():
    np.lib.format.open_memmap("A.npy", "w+", np.float64, (50_000, 50_000))
    np.save("x", np.zeros(50_000))
    assert "does not fit a 3 x 2 mesh" in refusal(*INPUTS[:4])


def test_a_users_kernel_runs_like_a_built_in():
    assert run("--output", "out=result", kernel="mine.py").exit_code == 0
    assert np.load("result").tolist() == [7] * 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "answer=49"], "out is wrong in 6 of 6 elements: out[0] is 7, and numpy gives 1"),
        (["--set", "code=nop"], "stalled"),
        (["--set", "code=ebreak"], "faulted"),
        (["--set", "code=j main", "--max-cycles", "20"], "cycle limit of 20"),
    ],
)
def test_a_failed_run_has_status_1_and_saves_nothing(tmp_path, arguments, message):
    result = run(*arguments, "--json", "--output", "out=result", kernel="mine.py")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"]) == (1, False)
    assert message in report["failure"]
    assert result.stderr == f"error: {report['failure']}\n"
    assert not (tmp_path / "result").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("49 /", "49 / 0 /", "mine.py:19: error: ZeroDivisionError"),
        ('launch("main")', "lunch()", "mine.py:11: error: AttributeError"),
        ("def run", "de run", "mine.py:10: error: SyntaxError"),
        ("import numpy as", "import numpie as", "mine.py:1: error: ModuleNotFoundError"),
        ("KERNEL", "kernel", "must assign a Kernel"),
        ("return program", "pass", "build must return a Program, not NoneType"),
        ("run(job, device)", "run(job)", "run must be a function of (Job, Device)"),
        ('return {"out"', 'return {"other"', "must each give the output out"),
        ("Expected([", "([", "an Expected(value, bound)"),
    ],
)
def test_a_broken_kernel_file_is_blamed(tmp_path, old, new, message):
    (tmp_path / "mine.py").write_text(USER_KERNEL.replace(old, new))
    assert message in refusal(kernel="mine.py")


def test_unknown_kernels():
    assert "one of allreduce, broadcast, chain-reduce, gemm, gemv" in refusal(kernel="gemmv")
    assert "gone.py: No such file" in refusal(kernel="gone.py")


def test_ctrl_c_is_one_line(tmp_path):
    (tmp_path / "mine.py").write_text("raise KeyboardInterrupt")
    result = run(kernel="mine.py")
    assert (result.exit_code, result.stderr) == (130, "error: interrupted\n")


def test_a_long_run_shows_progress_and_stops_on_ctrl_c():
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from waferlab.cosim.run import progress; progress.FIRST_SECONDS = 0.1\n"
        "from waferlab.tools.cli import main; main()"
    )
    arguments = "run traffic --mesh 12x12 --threads 2 --set words=900000"
    command = [sys.executable, "-c", script, *arguments.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("running: cycle ") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        rest = [line for line in process.stderr if not line.startswith("running: ")]
    assert (process.returncode, rest[:2]) == (130, ["error: interrupted\n", "where each PE is:\n"])
    assert "traffic.s:" in "".join(rest)
