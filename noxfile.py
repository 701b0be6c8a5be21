"""`nox` checks everything; `nox -l` lists the sessions. Arguments after `--` go to the tool."""

import hashlib
from pathlib import Path

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.reuse_venv = "yes"

PYTEST = "pytest", "-n", "auto", "--dist", "loadfile"


def install(session, extra=None):
    """Install the checkout, unless this environment already has what pyproject.toml asks for."""
    wanted = hashlib.sha256(Path("pyproject.toml").read_bytes()).hexdigest()
    stamp = Path(session.virtualenv.location, "installed")
    if not stamp.exists() or stamp.read_text() != wanted:
        session.install("-e", f".[{extra}]" if extra else ".")
        stamp.write_text(wanted)


@nox.session
def sim(session):
    """Run a GEMV on a 4 x 4 RTL mesh under cocotb, in lockstep with the model."""
    install(session)
    session.run("waferlab", "run", "gemv", "--mesh", "4x4", "--backend", "cocotb", *session.posargs)


@nox.session
def lint(session):
    """Check style, types and the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def tests(session):
    """Run the tests, but for the slow ones."""
    install(session, "test")
    session.run(*PYTEST, "-m", "not slow", *session.posargs)


@nox.session
def slow(session):
    """Run the tests that compile a design of their own, wait on MPI, or repeat another."""
    install(session, "test")
    session.run(*PYTEST, "-m", "slow", *session.posargs)


@nox.session
def arithmetic(session):
    """Check the model's and the RTL's floating point on a million corner cases for each format."""
    install(session, "test")
    session.run(
        *PYTEST,
        "tests/cosim/riscv/test_floats.py",
        "tests/cosim/wse/model/test_functions.py",
        "tests/hdl/lib/floating",
        "tests/hdl/riscv/test_fpu.py",
        "tests/hdl/wse/test_lanes.py",
        *session.posargs,
        env={"WAFERLAB_FLOAT_CASES": "1000000"},
    )


@nox.session
def fuzz(session):
    """Run 200 random programs in lockstep on each preset, and 20 on each of five random tiles."""
    install(session)
    presets = dict.fromkeys(("wse2", "wse3", "small"), "200")
    for arch, count in (presets | {f"random:{number}": "20" for number in range(1, 6)}).items():
        session.run("waferlab", "fuzz", "--arch", arch, "--count", count, *session.posargs)


@nox.session
def signoff(session):
    """Sign the tile off, with proofs, coverage, mutants and more. `-- --help` lists the parts."""
    install(session, "test")
    session.run("python", "-m", "tests.signoff", *session.posargs)


@nox.session
def equivalence(session):
    """Compare cocotb with the tiled engine, run in every way, on 10 random programs."""
    install(session, "test")
    tests = "tests/cosim/wse/backends/tiled/test_equivalence.py"
    session.run("pytest", tests, *session.posargs, env={"WAFERLAB_SEEDS": "10"})


@nox.session
def bench(session):
    """Measure the tiled engine beside cocotb and plain Verilator, and on 1 and 2 threads."""
    install(session)
    session.run("waferlab", "bench", *session.posargs)


@nox.session
def fpga(session):
    """Build a bitstream: by default of 2 x 1 `small` PEs, for the ULX3S-85F."""
    install(session, "fpga")
    defaults = "--mesh", "2x1", "--arch", "small", "-o", "build/fpga"
    session.run("waferlab", "fpga", *defaults, *session.posargs)
