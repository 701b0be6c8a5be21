"""The assembly examples assemble, and their data becomes what their comments say."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.support.traced import checked_device
from waferlab.firmware import WSE2, WSE3, Program, assemble
from waferlab.firmware.wse.assembly import disassemble

MANUAL = (Path(__file__).parents[3] / "docs/how-to/assembly-examples.md").read_text("utf-8")
BLOCK = r"```asm[^\n]*\n(.*?)```"
MACROS, *_ = re.findall(BLOCK, MANUAL, re.DOTALL)
EXAMPLES = dict(re.findall(rf"\n## ([^\n]*).*?{BLOCK}", MANUAL, re.DOTALL))
TYPES = {"half": np.int16, "word": np.int32, "float": np.float32}


def test_every_example_is_found():
    assert 1 + len(EXAMPLES) == MANUAL.count("```asm")


@pytest.mark.parametrize("backend", ["model", "tiled"])
@pytest.mark.parametrize("title", EXAMPLES)
def test_an_example_does_what_it_says(title, backend):
    source = EXAMPLES[title]
    arch = WSE3 if "--arch wse3" in source else WSE2
    image = assemble(MACROS + source, arch=arch)
    assert assemble(disassemble(image, arch=arch), arch=arch).data == image.data
    program = Program(1, 1, arch)
    program.place(image)
    claims = re.findall(r"(\w+): +\.(\w+) .*# becomes (.*)", source)
    assert len(claims) == source.count("becomes") > 0
    with checked_device(program, backend) as device:
        device.launch("main")
        for symbol, kind, values in claims:
            expected = [float(value) for value in values.split(",")]
            assert device.read(symbol, TYPES[kind]).ravel().tolist() == expected, symbol
