import numpy as np
import pytest

from tests.cosim.tensix.host.programs import ORIGIN, device, kernel, program, ring
from waferlab.cosim.run.failures import Faulted
from waferlab.cosim.tensix.backend import Memory
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.program import Role

PRINTER = r"""
#include "api/debug/dprint.h"
#include "api/debug/dprint_pages.h"
enum class Colour : uint8_t { red, green };
char word[] = "late";
struct Early { int value; Early() : value(get_arg_val<int>(0)) {} } early;
void kernel_main() {
    if (early.value > 0) {
        for (int line = 0; line < early.value; ++line) DPRINT("line {}\n", line);
        DPRINT("unfinished");
        ASSERT(early.value != 1);
        return;
    }
    DPRINT("{} {:#06x} {:.2f} {} {{}}\n", early.value, 171u, 2.5f, 0.1f);
    DPRINT("{1} {0}, ", true, 'c');
    DPRINT("{} {} {} {} {}\n", 1ull << 40, -(1ll << 40), 0.1, Colour::green, uint8_t{65});
    DPRINT("{:>6}|{}|größe\n", word, bf16_t(0xC020));
    word[0] = 'g';
    DPRINT("{} {}\n", 1);
    DPRINT << word << ' ' << HEX() << 255 << DEC() << " ";
    DPRINT << F32(0.25) << " " << BF16(0x3F80) << ENDL();
    DPRINT << SETW(5) << FIXED() << SETPRECISION(1) << 3.14f << U32(7) << ENDL();
    DPRINT_DATA0("not here\n");
    DPRINT_DATA1({ DPRINT << "here" << ENDL(); });
    const SliceRange corners{.h0 = 0, .h1 = 32, .hs = 17, .w0 = 1, .w1 = 32, .ws = 16};
    DPRINT("{}", TSLICE(0, 0, corners, TSLICE_INPUT_CB, TSLICE_RD_PTR));
    DPRINT << TileSlice(1, 0, corners, TSLICE_INPUT_CB, TSLICE_RD_PTR, false, false) << ENDL();
    tt::data_movement::common::print_f32_pages(get_read_ptr(0), 2, 1, 1);
}
"""
TILE, SMALL_TILE = 0x2_0000, 0x3_0000


def printer(argument):
    return program(
        kernel(PRINTER, runtime_args={ORIGIN: [argument]}),
        buffers=[
            ring(0, 1, 4096, kind=DataFormat.Float32, address=TILE),
            ring(1, 1, 1088, kind=DataFormat.Bfp8_b, address=SMALL_TILE),
        ],
    )


def printed(capsys):
    return [line.removeprefix("(0, 0) reader: ") for line in capsys.readouterr().out.splitlines()]


def test_both_dialects(capsys):
    l1 = [Memory("l1", ORIGIN)]
    with device() as chip:
        chip.poke(l1, TILE, np.arange(1024, dtype="<f4").tobytes())
        chip.poke(l1, SMALL_TILE, bytes([133] * 34 + [134] * 30) + bytes(range(256)) * 4)
        chip.launch(printer(-3))
    assert printed(capsys) == [
        "-3 0x00ab 2.50 0.1 {}",
        "c true, 1099511627776 -1099511627776 0.1 1 65",
        "  late|-2.5|größe",
        "<the format '{} {}\\n' does not fit its values: 1>",
        "gate ff 0.25 1",
        "  3.1    7",
        "here",
        "1 257",
        "529 785",
        "1 17 66 98",
        "1: 2 3",
    ]


@pytest.mark.parametrize("backend", ["model", "tiled"])
def test_more_than_the_log_holds(backend, capsys):
    with device(backend) as chip:
        chip.launch(printer(140))
    assert printed(capsys) == [*(f"line {n}" for n in range(140)), "unfinished"]


def test_what_was_printed_before_a_fault_is_shown(capsys):
    with device() as chip, pytest.raises(Faulted):
        chip.launch(printer(1))
    assert printed(capsys) == ["line 0", "unfinished"]


def test_each_compute_core_prints_its_own(capsys):
    text = r"""#include "debug/dprint.h"
    void kernel_main() {
        DPRINT_UNPACK("{}\n", 1);
        DPRINT_MATH(DPRINT << 2 << ENDL());
        DPRINT_PACK("3\n");
    }"""
    with device() as chip:
        chip.launch(program(kernel(text, Role.COMPUTE, [(1, 0)])))
    assert printed(capsys) == ["(1, 0) unpack: 1", "(1, 0) math: 2", "(1, 0) pack: 3"]
