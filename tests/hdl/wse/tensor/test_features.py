"""An engine that lacks features keeps step with a full one, on programs that do not use them."""

from dataclasses import replace
from itertools import permutations

import pytest

from tests.support.engine_pair import compare
from tests.support.marks import slow
from waferlab.firmware import SMALL, TINY, WSE3
from waferlab.firmware.wse.instructions import TensorInstruction, extension
from waferlab.firmware.wse.refusals import with_every_feature
from waferlab.hdl.wse.decode import SELECTOR
from waferlab.hdl.wse.tensor.engine import TensorEngine

KEYS = ("loops", "rings", "saving", "indexing", "zeroing", "wavelet_modes", "switches")
KEYS += ("priorities", "fifos", "bf16")


def _switched(arch, key, on):
    value = int(on) if key == "fifos" else on
    return replace(arch, name=f"{arch.name}-{'with' if on else 'without'}-{key}", **{key: value})


@pytest.mark.parametrize(
    "arch",
    [
        TINY,
        slow(replace(TINY, name="generation3", generation=3, microthreads=3, dsrs=(8, 5, 2))),
        *(slow(_switched(TINY, key, True)) for key in KEYS),
        *(slow(_switched(SMALL, key, False)) for key in KEYS),
    ],
    ids=lambda arch: arch.name,
)
def test_the_engine_keeps_step_with_a_full_one(arch):
    engines = TensorEngine(with_every_feature(arch)), TensorEngine(arch)
    events = compare(arch, *engines, cycles=10_000)
    assert events["ended"] > 200
    assert events["refused"] > 50
    assert events["bad element"] > 5


def test_the_selector_tells_every_instruction_from_the_others():
    for one, other in permutations(extension(WSE3), 2):
        if not (isinstance(one, TensorInstruction) and isinstance(other, TensorInstruction)):
            assert (one.match ^ other.match) & one.mask & other.mask & SELECTOR, (one, other)
