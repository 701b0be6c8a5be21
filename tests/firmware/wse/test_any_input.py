"""Any input to a reader gives a result or an InputError: never a traceback, and never a hang."""

import io
import json
import os
import re
import signal
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.firmware.csl.support import compile_pe
from tests.support.directed import LOG
from tests.support.traced import MACROS
from waferlab.cosim import Device
from waferlab.firmware import WSE2, InputError, Program, RunError, assemble, assemble_file
from waferlab.firmware.csl.parser import parse_file
from waferlab.firmware.riscv.directives import DIRECTIVES
from waferlab.firmware.wse.assembly import disassemble
from waferlab.firmware.wse.program_file import MANIFEST
from waferlab.firmware.wse.random_programs import random_program

EXAMPLES = int(os.environ.get("WAFERLAB_EXAMPLES", "60"))
HANG_SECONDS = 60  # of the processor's, where a sound run takes under one
HERE = Path(__file__).parent
ROOT = HERE.parents[2]


def examples(share=1):
    return settings(
        max_examples=max(3, int(share * EXAMPLES)),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@contextmanager
def refusing():
    def hang(*_):
        pytest.fail("it hangs")

    signal.signal(signal.SIGVTALRM, hang)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        with suppress(InputError):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def below(limit):
    """Unlike `integers`, it has no liking for the start of a file."""
    return st.randoms(use_true_random=True).map(lambda dice: dice.randrange(limit))


@st.composite
def edited(draw, originals, strangers):
    """One of the lists, with a few pieces replaced, added, removed or repeated."""
    original = originals[draw(st.integers(0, len(originals) - 1))]
    pieces, own = list(original), below(len(original)).map(original.__getitem__)
    for _ in range(draw(st.integers(1, 3))):
        at, removed = draw(below(len(pieces))), draw(st.sampled_from([1, 1, 1, 0, 2, 30]))
        added = draw(st.lists(own | strangers, max_size=2))
        pieces[at : at + removed] = added * draw(st.sampled_from([1] * 9 + [3000]))
        pieces = pieces or list(original)
    return pieces


def edited_text(sources):
    tokens = [re.findall(r"\s*(?:[\w@.%]+|\S)", text) for text in sources]
    odd = ["0", "-1", "65536", "9" * 5000, "1e999", "0x", "'", '"', "(", "{", "[", "\\", "\0", "\n"]
    return edited(tokens, st.sampled_from(odd) | st.text(max_size=3)).map("".join)


def texts(pattern):
    return [path.read_text() for path in sorted(ROOT.glob(pattern))]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("input") / "input"


HEADS = [*DIRECTIVES, "li", "la", "call", "lw", "sw", "beqz", "j", "addi", "t.async", "t.fadds"]
HEADS += [".macro m a", ".endm", "m", ".rept", ".irp a,", ".endr", ".if", ".else", ".endif", "x ="]
HEADS += [".task", ".route", ".blocked", "task.block", ".include", "x:", "1:", "WEST:", ""]
ATOMS = ["0", "1", "4", "-1", "1<<40", "x", "1f", "1b", ".", "WEST", "a0", "vd0", '"a"', "\\a", ""]
ATOMS += ["4(sp)", "%lo(x)", "%pcrel_hi(x)", "%pcrel_lo(1b)", "%channel(color=x)", "thread=1"]
MARKS = [", ", ", ", ", ", "+", "-", "*", "/", " ", "(", ")", "'", '"', "%"]
STATEMENTS = st.builds(
    lambda head, first, more: f"{head} {first}{''.join(mark + atom for mark, atom in more)}",
    st.sampled_from(HEADS),
    st.sampled_from(ATOMS),
    st.lists(st.tuples(st.sampled_from(MARKS), st.sampled_from(ATOMS)), max_size=2),
)
RANDOM_SOURCES = [*random_program(WSE2, 1, 1, 0).sources.values()]
ASSEMBLY = [*RANDOM_SOURCES, MACROS + LOG + "main: vector vb0, numbers, 4; emit 1, 2; finish"]


@examples(3)
@given(st.lists(STATEMENTS, max_size=4).map("\n".join) | st.text(max_size=30))
def test_any_statements_give_an_image_that_disassembles(source):
    image = None
    with refusing():
        image = assemble(source)
    if image:
        assert image.code_end <= len(image.data) <= image.size <= WSE2.sram_bytes
        assert assemble(disassemble(image)).data == image.data


@examples(0.2)
@given(edited_text(ASSEMBLY).map(str.encode) | st.binary())
def test_any_assembly_file(file, data):
    file.write_bytes(data)
    with refusing():
        assert assemble_file(file).size <= WSE2.sram_bytes


@examples()
@given(edited_text(texts("tests/**/*.csl")).map(str.encode) | st.binary())
def test_any_csl_file_parses(file, data):
    file.write_bytes(data)
    with refusing():
        assert parse_file(file, "any.csl").name == "any.csl"


@st.composite
def csl_with_other_words(draw):
    """Most of these still parse, and so reach the rest of the compiler."""
    name = draw(st.sampled_from(["aggregates", "corners", "descriptors", "flow", "map", "numbers"]))
    source = (HERE.parent / "csl" / "cases" / f"{name}.csl").read_text()
    pieces = re.split(r"(@?\w+)", re.sub("//.*", "", source))
    words = pieces[1::2] + ["0", "65536", "1.5", "void", "type", "true", '"a"', ".{}", "(-1)"] * 20
    pieces[1 + 2 * draw(below(len(pieces) // 2))] = words[draw(below(len(words)))]
    return "".join(pieces)


@examples(0.1)
@given(csl_with_other_words())
def test_any_csl_file_compiles(source):
    with refusing():
        assert compile_pe(source).program.images


SAVED = [path.read_bytes() for path in sorted(HERE.glob("*.program"))]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


def places(value):
    """Each list or dictionary within `value`, with each of its keys."""
    if isinstance(value, list | dict):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@st.composite
def archives(draw):
    """Their checksums are right, so the damage gets past ZIP."""
    with zipfile.ZipFile(io.BytesIO(SAVED[draw(st.integers(0, len(SAVED) - 1))])) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = draw(st.just(MANIFEST) | st.sampled_from(list(members)))
    if name == MANIFEST:
        manifest = json.loads(members[name])
        found = list(places(manifest))
        holder, key = found[draw(below(len(found)))]
        holder[key] = draw(JSON)
        members[name] = json.dumps(manifest)
    else:
        data = bytearray(members[name])
        data[draw(below(len(data)))] = draw(st.integers(0, 255))
        members[name] = bytes(data)[: draw(st.sampled_from([None, None, None, -1, 0]))]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@examples(2)
@given(archives() | edited(SAVED, st.integers(0, 255)).map(bytes) | st.binary())
def test_any_program_file_that_loads_can_be_saved_shown_and_run(file, data):
    file.write_bytes(data)
    with refusing(), suppress(RunError):
        program = Program.load(file)
        program.save(file)
        assert Program.load(file).images == program.images
        assert all(disassemble(image, arch=program.arch) is not None for image in program.images)
        with Device(program, backend="model", max_cycles=100) as device:
            device.launch("main")
