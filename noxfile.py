"""`nox` checks everything; `nox -l` lists the sessions. Arguments after `--` go to the tool."""

import argparse
import hashlib
from itertools import takewhile
from pathlib import Path

import nox
from packaging.specifiers import SpecifierSet

nox.options.sessions = ["lint", "docs", "tests"]
nox.options.reuse_venv = "yes"

PYTEST = "pytest", "-n", "auto", "--dist", "loadfile"
CONSTRAINTS = "constraints.txt"
# Prints the machine of a preset or a preset file. A bad one is left for `waferlab` to refuse.
MACHINE_OF = """
import contextlib, sys
from waferlab.tools.machines import load_arch, machine_of
with contextlib.suppress(ValueError, OSError):
    print(machine_of(load_arch(sys.argv[1])).name)
"""

ALLOWED = SpecifierSet(nox.project.load_toml("pyproject.toml")["project"]["requires-python"])
PYTHONS = [*ALLOWED.filter(f"3.{minor}" for minor in range(100))]


def install(session, extra=None):
    """Install the checkout, unless this environment already has the versions that are asked for."""
    files = Path("pyproject.toml"), Path(CONSTRAINTS)
    wanted = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    stamp = Path(session.virtualenv.location, "installed")
    if not stamp.exists() or stamp.read_text() != wanted:
        session.install("-c", CONSTRAINTS, "-e", f".[{extra}]" if extra else ".")
        stamp.write_text(wanted)


def pytest_arguments(session):
    """The session's own. Leading words that name no file are groups of tests, such as `wse`."""
    groups = [*takewhile(lambda word: word.isalnum() and not Path(word).exists(), session.posargs)]
    return *(f"--group={group}" for group in groups), *session.posargs[len(groups) :]


@nox.session
def sim(session):
    """Run a GEMV on a 4 x 4 RTL mesh under cocotb, in lockstep with the model.

    With `-- --arch wormhole` or `-- --arch sw26010`, run a GEMM on 2 x 2 workers or CPEs.
    """
    install(session)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--arch", default="wse2")
    arch = parser.parse_known_args(session.posargs)[0].arch
    is_wse = session.run("python", "-c", MACHINE_OF, arch, silent=True, log=False) == "WSE\n"
    kernel, mesh = ("gemv", "4x4") if is_wse else ("gemm", "2x2")
    session.run("waferlab", "run", kernel, "--mesh", mesh, "--backend", "cocotb", *session.posargs)


@nox.session
def lint(session):
    """Check style, types and the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def docs(session):
    """Build the manual as a site in build/site. A broken link is an error."""
    install(session, "docs")
    session.run("mkdocs", "build", "--strict", *session.posargs)


@nox.session
def tests(session):
    """Run the tests, but for the slow ones. `-- wse` or `-- shared` runs one group of them."""
    install(session, "test")
    session.run(*PYTEST, "-m", "not slow", *pytest_arguments(session))


@nox.session
def slow(session):
    """Run the tests that compile a design of their own, wait on MPI, or repeat another."""
    install(session, "test")
    session.run(*PYTEST, "-m", "slow", *pytest_arguments(session))


@nox.session(venv_backend="uv", reuse_venv=False)
@nox.parametrize(
    ("python", "resolution"),
    [
        nox.param(PYTHONS[0], "lowest-direct", id="oldest"),
        nox.param(PYTHONS[-1], "highest", id="newest"),
    ],
)
def bounds(session, resolution):
    """Run the tests on the oldest or newest Python and dependencies that pyproject.toml allows."""
    # What users install is resolved first, so that the tests' own tools cannot raise a version.
    pins = Path(session.create_tmp(), "pins.txt")
    pins.unlink(missing_ok=True)
    session.run_install(
        *("uv", "pip", "compile", "pyproject.toml", "--extra=fpga", "--extra=mpi"),
        *("--quiet", f"--resolution={resolution}", f"--output-file={pins}"),
    )
    session.install("-c", pins, "-e", ".[test]")
    session.run(*PYTEST, "-m", "not slow", *pytest_arguments(session))


@nox.session
def constraints(session):
    """Bring constraints.txt in line with pyproject.toml. `-- --upgrade` also raises every pin."""
    session.install("-c", CONSTRAINTS, "uv")
    session.run(
        *("uv", "pip", "compile", "pyproject.toml", "--all-extras", "--group=ci", "--universal"),
        *(f"--python-version={PYTHONS[0]}", "--quiet", "--no-annotate"),
        *("--custom-compile-command=nox -s constraints", f"--output-file={CONSTRAINTS}"),
        *session.posargs,
    )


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
    """Run 200 random programs in lockstep on each preset, and 20 on each of 15 random tiles."""
    install(session)
    names = "wse2", "wse3", "small", "tiny", "wormhole", "wormhole-small"
    presets = dict.fromkeys((*names, "sw26010", "sw26010-small"), "200")
    for arch, count in (presets | {f"random:{number}": "20" for number in range(1, 16)}).items():
        session.run("waferlab", "fuzz", "--arch", arch, "--count", count, *session.posargs)


@nox.session
def signoff(session):
    """Sign the tile off, with proofs, coverage, mutants and more. `-- --help` lists the parts."""
    install(session, "test")
    session.run("python", "-m", "tests.signoff", *session.posargs)


@nox.session
def tensix_mutants(session):
    """Plant faults in the Tensix machine's RTL, and count those that random programs catch."""
    install(session, "test")
    session.run("python", "-m", "tests.cosim.tensix.mutation", *session.posargs)


@nox.session
def sunway_mutants(session):
    """Plant faults in the Sunway machine's RTL, and count those that random programs catch."""
    install(session, "test")
    session.run("python", "-m", "tests.cosim.sunway.mutation", *session.posargs)


@nox.session
def equivalence(session):
    """Compare cocotb with the tiled engine, run in every way, on 10 random programs."""
    install(session, "test")
    tests = "tests/cosim/wse/backends/tiled/test_equivalence.py"
    session.run("pytest", tests, *session.posargs, env={"WAFERLAB_SEEDS": "10"})


@nox.session
def bench(session):
    """Measure the tiled engine beside cocotb and Verilator, on 1 and 2 threads, and on CSL."""
    install(session)
    session.run("waferlab", "bench", *session.posargs)


@nox.session
def fpga(session):
    """Build a bitstream: by default of 2 x 2 `tiny` PEs, for the ULX3S-85F."""
    install(session, "fpga")
    session.run("waferlab", "fpga", "--mesh", "2x2", "--arch", "tiny", *session.posargs)
