"""What the core's own units compute. Random programs check the rest against the model."""

from itertools import product

import pytest

from tests.hdl.sunway.core.bench import PLACE, Bench
from waferlab.firmware.sunway.arch import SW26010
from waferlab.firmware.sunway.cores import Csr
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE

ONES = (1 << 64) - 1
LEAST = 1 << 63


def signed(value, bits=64):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def number(values):
    return int.from_bytes(bytes(values), "little")


@pytest.mark.parametrize(
    ("name", "a", "b", "result"),
    [
        ("addw", 0x7FFF_FFFF, 1, -(1 << 31)),
        ("sub", 0, 1, -1),
        ("slt", -1, 0, 1),
        ("sltu", -1, 0, 0),
        ("sll", 3, 127, LEAST),
        ("sllw", 3, 63, -(1 << 31)),
        ("sra", LEAST, 62, -2),
        ("srl", LEAST, 62, 2),
        ("sraw", 1 << 31, 33, -(1 << 30)),
        ("srlw", -1, 1, (1 << 31) - 1),
        ("mulh", LEAST, LEAST, 1 << 62),
        ("mulhsu", -1, -1, -1),
        ("mulhu", -1, -1, -2),
        ("mulw", 0x10001, 0x18000, signed(0x8001_8000, 32)),
        ("div", -7, 2, -3),
        ("div", LEAST, -1, LEAST),
        ("div", -7, 0, -1),
        ("rem", -7, 2, -1),
        ("divw", 1 << 31, -1, -(1 << 31)),
        ("divuw", -1, 2, (1 << 31) - 1),
        ("remuw", 1 << 31, 0, -(1 << 31)),
    ],
)
def test_integer_operations_in_both_slots(name, a, b, result):
    bench = Bench(f"ld t0, 0(a0); ld t1, 8(a0); {name} a2, t0, t1; {name} a3, t0, t1; stop")
    bench.store(LDM_BASE, 16, (a & ONES) | b << 64)
    assert bench.run().x[12:14] == [result & ONES] * 2


def test_each_load_shapes_its_bytes():
    bench = Bench(
        """lb t0, 131(a0); lhu t1, 134(a0); lw t2, 156(a0); flw ft0, 4(a0); vldd v1, 32(a0)
        vlds v2, 48(a0); ldde v3, 24(a0); ldse v4, 20(a0); stop"""
    ).run()
    assert bench.x[5:8] == [0x83 - 256 & ONES, 0x8786, 0xFFFF_FFFF_9F9E_9D9C]
    assert bench.f[0] == 0xFFFF_FFFF_0706_0504
    wanted = range(32, 64), range(48, 64), [*range(24, 32)] * 4, [*range(20, 24)] * 8
    assert bench.v[1:5] == [*map(number, wanted)]


def test_each_store_changes_only_its_bytes():
    bench = Bench(
        """li t0, -2; vldd v1, 0(a0); fld ft0, 8(a0); sb t0, 1(a1); sh t0, 6(a1); fsw ft0, 12(a1)
        vsts v1, 16(a1); vstd v1, 32(a1); stop"""
    ).run()
    scalars = 0, 254, 0, 0, 0, 0, 254, 255, 0, 0, 0, 0, 8, 9, 10, 11
    assert bench.load(MAIN_BASE, 96) == number([*scalars, *range(16), *range(32)])


@pytest.mark.parametrize("size", [1, 2, 4, 8])
def test_rvv_accesses_touch_only_their_active_elements(size):
    most = 32 // size
    masks = -1, 0, 1, 1 << most - 1, 0x6666_6666
    for offset, vl, mask in product((0, size, 32 - size), (0, most - 1, most), masks):
        bench = Bench(
            f"""li t0, {vl}; vsetvli zero, t0, 0; vldd v0, 512(a0); vldd v1, 128(a0)
            addi a0, a0, {offset}; addi a1, a1, {offset}
            vle{8 * size}.v v1, (a0), v0.t; vse{8 * size}.v v1, (a1), v0.t; stop"""
        )
        bench.store(LDM_BASE + 512, 4, mask)
        bench.run()
        active = [n // size < vl and mask >> n // size & 1 for n in range(32)]
        assert bench.v[1] == number(n + (offset if on else 128) for n, on in enumerate(active))
        stored = number([0] * offset + [(n + offset) * on for n, on in enumerate(active)])
        assert bench.load(MAIN_BASE, 64) == stored
        words = {(n + offset) // 32 for n, on in enumerate(active) if on}
        assert len(bench.accesses) == 2 + 2 * len(words)


@pytest.mark.parametrize(
    ("source", "vl"),
    [
        ("vsetvli t0, zero, 0", 32),
        ("vsetvli t0, a0, 0x10", 8),
        ("vsetivli t0, 3, 0x18", 3),
        ("vsetivli t0, 9, 0x17", 4),
        ("vsetivli t0, 9, 0x05", 4),
        ("vsetivli zero, 9, 0; vsetvli zero, zero, 0x08; csrrs t0, 0xC20, zero", 9),
    ],
)
def test_vsetvli_grants_what_fits(source, vl):
    assert Bench(f"{source}; stop").run().x[5] == vl


def test_sc_stores_only_where_lr_found_the_same_value():
    bench = Bench(
        """li t0, -5; sc.d s2, t0, (a1)
        lr.w t1, (a1); sc.d s3, t0, (a1)
        lr.w t1, (a1); sc.w s4, t0, (a1); sc.w s5, t0, (a1)
        lr.w t1, (a1); amoadd.w t2, t0, (a1); sc.w s6, t0, (a1)
        lr.w t1, (a1); sc.w s7, t0, (a1); stop"""
    ).run()
    assert bench.x[18:24] == [1, 1, 0, 1, 1, 0]
    assert bench.x[6:8] == [-10 & ONES, -5 & ONES]
    assert bench.load(MAIN_BASE, 8) == (1 << 32) - 5


def test_control_registers():
    names = [name for name in PLACE if name != "groups"]
    reads = [f"csrrs x{18 + n}, {Csr[name.upper()]:d}, zero" for n, name in enumerate(names)]
    bench = Bench(
        f"""{";".join(reads)}; csrrwi zero, 2, 3; fdiv.d ft0, ft0, ft0; csrrsi t0, 3, 5
        csrrci t1, 1, 17; csrrs t2, 3, zero; stop"""
    ).run()
    assert bench.x[18:24] == [PLACE[name] for name in names]
    assert bench.x[5:8] == [0x70, 0x15, 0x64]


def test_puts_send_their_register_as_it_was_and_forwarding_loads_send_to_all():
    bench = Bench(
        """vldd v1, 0(a0); li t0, 3; putr v1, t0; getc v1; putc v1, zero
        vldc v2, 32(a0); ldder v3, 8(a0); stop"""
    )
    bench.received[1].append(77)
    assert bench.run().sent == (
        [(3, number(range(32))), (8, bench.v[3])],
        [(0, 77), (8, bench.v[2])],
    )
    assert bench.v[2:4] == [number(range(32, 64)), number([*range(8, 16)] * 4)]


@pytest.mark.parametrize(
    ("setting", "culprit", "cause", "detail"),
    [
        ("", ".word 0", Fault.ILLEGAL_INSTRUCTION, 0),
        ("", "vsetvli t0, a0, 1", Fault.ILLEGAL_INSTRUCTION, 0),
        ("", "vsetvli t0, a0, 0x1D", Fault.ILLEGAL_INSTRUCTION, 0),
        ("", "vsetvli t0, a0, 0x100", Fault.ILLEGAL_INSTRUCTION, 0),
        ("vsetivli zero, 5, 0", "vle64.v v1, (zero)", Fault.ILLEGAL_INSTRUCTION, 0),
        ("csrrwi zero, 2, 5", "fadd.d ft0, ft0, ft0", Fault.ILLEGAL_INSTRUCTION, 0),
        ("", ".word 0x02005053", Fault.ILLEGAL_INSTRUCTION, 0),  # fadd.d with the rounding mode 5
        ("", ".word 0xD2006053", Fault.ILLEGAL_INSTRUCTION, 0),  # fcvt.d.w with 6
        ("", "csrrs t0, 0x7FF, zero", Fault.ILLEGAL_INSTRUCTION, 0),
        ("", "csrrw t0, 0xC00, zero", Fault.ILLEGAL_INSTRUCTION, 0),
        ("li t1, 31", "fault t1, a0", Fault.ILLEGAL_INSTRUCTION, 0),
        ("li t1, 48", "fault t1, a0", Fault.LDM_FULL, LDM_BASE),
        ("", "ebreak", Fault.BREAKPOINT, 0),
        ("", "join a0", Fault.WRONG_CORE, 0),
        ("", "lw t0, 2(zero)", Fault.MISALIGNED, 2),
        ("", "vstd v0, 16(a0)", Fault.MISALIGNED, LDM_BASE + 16),
        ("", "ld t0, -8(zero)", Fault.BAD_ADDRESS, ONES - 7),
        ("", "sd t0, 8(zero)", Fault.BAD_ADDRESS, 8),
        ("", "vldr v1, 0(a1)", Fault.BAD_ADDRESS, MAIN_BASE),
        ("li t1, 0x10FFF8", "vl1re64.v v1, (t1)", Fault.BAD_ADDRESS, 0x110000),
        ("", "jalr t0, 1(a0)", Fault.BAD_FETCH, LDM_BASE),
        ("", "jal t0, . + 2", Fault.BAD_FETCH, CODE_BASE + 10),
        ("csrrw zero, 0x800, a0", "addi sp, a0, -1", Fault.STACK_OVERFLOW, LDM_BASE - 1),
        ("li t1, 2", "putr v1, t1", Fault.BAD_TARGET, 2),
        ("li t1, 3", "putc v1, t1", Fault.BAD_TARGET, 3),
        ("li t1, 24", "putc v1, t1", Fault.BAD_TARGET, 24),
    ],
)
def test_a_fault_halts_the_core_with_no_effect_in_either_slot(setting, culprit, cause, detail):
    for before in ("nop; fence", "fence; nop"):
        bench = Bench(f"{setting}; {before}; culprit: {culprit}; li t0, 1; stop").run()
        pc = CODE_BASE + bench.image.symbols["culprit"].address
        assert bench.fault == (cause, pc, detail)
        assert bench.retired[-1].pc == pc - 4
        assert (bench.x[2], bench.x[5], bench.v[1], bench.sent) == (0, 0, 0, ([], []))


def test_running_off_the_end_of_the_code_is_a_fault():
    end = CODE_BASE + SW26010.code_bytes
    bench = Bench("nop; nop; nop; stop", at=end - 12).run()
    assert (len(bench.retired), bench.fault) == (3, (Fault.BAD_FETCH, end, end))
