"""Python's arithmetic at comptime, against LLVM's code on the RTL. CSL_SEEDS asks for more."""

import os
import random
from dataclasses import replace

import numpy as np
import pytest

from tests.firmware.csl import aggregate_programs, scalar_programs
from tests.firmware.csl.scalar_programs import WORDS, random_words
from tests.firmware.csl.support import loaded
from waferlab.firmware.wse.arch import WSE2

SEEDS = int(os.environ.get("CSL_SEEDS", "12"))
UNITS = ("scalar_fpu", "f16", "multiply", "divide")
ARGUMENTS = 4
WRITERS = {"scalars": scalar_programs.Writer, "aggregates": aggregate_programs.Writer}


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("kind", WRITERS)
def test_comptime_and_the_rtl_agree(kind, seed):
    compare(kind, seed, backend="tiled")


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_comptime_and_software_agree(seed):
    """On the model of a core that lacks some of its units. Seed 0 has none of them."""
    drawn = random.Random(seed).sample(UNITS, min(seed, 1 + seed % 3))
    compare("scalars", seed, arch=replace(WSE2, **{unit: unit in drawn for unit in UNITS}))


def compare(kind, seed, **options):
    rng = random.Random(seed)
    arguments = [random_words(rng) for _ in range(ARGUMENTS)]
    answers = [
        f"export var answer{at} = f([{WORDS}]u32{{{', '.join(map(str, words))}}});"
        for at, words in enumerate(arguments)
    ]
    main = f"var words: [{WORDS}]u32; fn main() void {{ words = f(words); done(); }}"
    source = "\n".join([WRITERS[kind](seed).function(), *answers, main])
    with loaded(source, bf16=bool(seed % 2), **options) as device:
        for at, words in enumerate(arguments):
            device.write("words", np.uint32(words))
            device.launch("export.main")
            expected = device.read(f"answer{at}", np.uint32)
            np.testing.assert_array_equal(device.read("words", np.uint32), expected)
