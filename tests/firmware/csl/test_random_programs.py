"""Python's arithmetic at comptime, against LLVM's code on the RTL. CSL_SEEDS asks for more."""

import os
import random

import numpy as np
import pytest

from tests.firmware.csl import aggregate_programs, scalar_programs
from tests.firmware.csl.scalar_programs import WORDS, random_words
from tests.firmware.csl.support import loaded

ARGUMENTS = 4
WRITERS = {"scalars": scalar_programs.Writer, "aggregates": aggregate_programs.Writer}


@pytest.mark.parametrize("seed", range(int(os.environ.get("CSL_SEEDS", "12"))))
@pytest.mark.parametrize("kind", WRITERS)
def test_comptime_and_the_rtl_agree(kind, seed):
    rng = random.Random(seed)
    arguments = [random_words(rng) for _ in range(ARGUMENTS)]
    answers = [
        f"export var answer{at} = f([{WORDS}]u32{{{', '.join(map(str, words))}}});"
        for at, words in enumerate(arguments)
    ]
    main = f"var words: [{WORDS}]u32; fn main() void {{ words = f(words); done(); }}"
    source = "\n".join([WRITERS[kind](seed).function(), *answers, main])
    with loaded(source, backend="tiled", bf16=bool(seed % 2)) as device:
        for at, words in enumerate(arguments):
            device.write("words", np.uint32(words))
            device.launch("export.main")
            expected = device.read(f"answer{at}", np.uint32)
            np.testing.assert_array_equal(device.read("words", np.uint32), expected)
