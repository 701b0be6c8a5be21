"""The parts that are the ordinary tests and the fuzzer, run for longer."""

import json
import subprocess
import sysconfig
from pathlib import Path

from tests.signoff.parts import CORES, Row, in_parallel, run_tests
from tests.support import operand_kinds
from waferlab.firmware.wse.arch import PRESETS
from waferlab.firmware.wse.features import Feature

SEEDS, BATCH = 1000, 50
FLOAT_CASES = 6_000_000
EXAMPLES = 2000
FULL = {name: arch for name, arch in PRESETS.items() if arch.has(*Feature)}
ALL = ", ".join(FULL)
PARALLEL = "-n", CORES


def programs(preset, folder):
    def batch(first):
        command = [Path(sysconfig.get_path("scripts"), "waferlab"), "fuzz", "--arch", preset]
        command += ["--seed", str(first), "--count", str(BATCH), "--keep-going", "--json"]
        command += ["--back-to-back"] * (first // BATCH % 2)
        with (folder / f"{first}.log").open("w") as log:
            return json.loads(subprocess.run(command, stdout=subprocess.PIPE, stderr=log).stdout)

    reports = list(in_parallel(batch, range(0, SEEDS, BATCH)))
    passed, without_reset, checked = (
        sum(each[key] for each in reports) for key in ("passed", "without_reset", "checked")
    )
    found = f"{passed:,} of {SEEDS:,} seeds, {without_reset} without a reset; {checked:,} values"
    found += "".join(f"; {each['repeat']}" for report in reports for each in report["failures"])
    yield Row("random programs in lockstep", preset, found, passed == SEEDS and without_reset > 0)


def operands(folder):
    for name, arch in FULL.items():
        tests = "tests/hdl/wse/test_operand_kinds.py", "-k", f"{name}-"
        results = run_tests(folder / f"{name}.log", *PARALLEL, *tests, WAFERLAB_ALL_KINDS=1)
        cases = sum(len(operand_kinds.cases(arch, i)) for i in operand_kinds.instructions(arch))
        found = f"{len(results.passed)} instructions, {cases:,} cases"
        yield results.row("instructions x operand kinds", name, found)


def arithmetic(folder):
    lanes, fpu = "tests/hdl/wse/test_lanes.py", "tests/hdl/riscv/test_fpu.py"
    tests = f"{lanes}::test_an_operation_agrees_with_the_oracle", "-k", "fmac"
    results = run_tests(folder / "fma.log", *PARALLEL, *tests, WAFERLAB_FLOAT_CASES=FLOAT_CASES)
    found = f"{FLOAT_CASES:,} cases in each of {len(results.passed)} formats, in every lane"
    yield results.row("multiply-add against MPFR", ALL, found)

    # With this many cases, those of the core's tests that have a lone f16 give it every value.
    tests = f"{lanes}::test_every_16_bit_operand", fpu, "-k"
    tests += ("every_16_bit or fcvt.s.h or (root or classify or to_integer) and f16",)
    results = run_tests(folder / "unary.log", *PARALLEL, *tests, WAFERLAB_FLOAT_CASES=5 << 16)
    found = f"all 65,536 inputs, in {len(results.passed)} operations, formats and modes"
    yield results.row("operations on one 16-bit operand", ALL, found)


def properties(folder):
    tests = "tests/firmware/wse/test_any_input.py"
    results = run_tests(folder / "inputs.log", *PARALLEL, tests, WAFERLAB_EXAMPLES=EXAMPLES)
    found = f"{len(results.passed)} properties, with WAFERLAB_EXAMPLES={EXAMPLES}"
    yield results.row("assembler, CSL and Program files", "wse2", found)
