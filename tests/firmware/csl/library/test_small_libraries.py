import re

import numpy as np
import pytest

from tests.firmware.csl.support import check, compile_pe, loaded, refusal, run
from waferlab.cosim import Device, Faulted
from waferlab.firmware.wse.arch import TINY, WSE2
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD


def importing(*names, params=".{}"):
    return "".join(f'const {name} = @import_module("<{name}>", {params});\n' for name in names)


def test_layout_gives_each_pe_its_place():
    layout = """layout {
      @set_rectangle(3, 2);
      for (@range(u16, 6)) |at| @set_tile_code(at % 3, at / 3, "pe.csl");
      @export_name("main", fn() void);
    }"""
    source = f"""{importing("layout", "tile_config", "empty")}
        export var place: [4]u16;
        fn main() void {{
          const x = tile_config.get_fabric_coord(tile_config.fabric_coord.X);
          const y = tile_config.get_fabric_coord(tile_config.fabric_coord.Y);
          place = [4]u16{{ layout.get_x_coord(), layout.get_y_coord(), x, y }};
          done();
        }}"""
    with Device(compile_pe(source, layout=layout).program, backend="model") as device:
        device.launch("export.main")
        places = device.read("place", np.uint16).tolist()
    assert places == [[[x, y, x, y] for x in range(3)] for y in range(2)]


def test_time_and_timers_count_cycles():
    source = f"""{importing("time")} {importing("timer", params=".{ .timerCount = 2 }")}
        export var stamps: [7, time.tsc_size_words]u16;
        var x: f32 = 0.0;
        const many = @get_dsd(mem1d_dsd, .{{ .base_address = &x, .extent = 17000, .stride = 0 }});
        fn stamp(at: u16) *[3]u16 {{ return @ptrcast(*[3]u16, &stamps[at, 0]); }}
        fn main() void {{
          time.enable_tsc();
          time.get_timestamp(stamp(0));
          timer.start(0);
          @fmacs(many, many, many, 1.0);
          timer.start(1);
          timer.stop(0);
          timer.stop(1);
          time.get_timestamp(stamp(1));
          timer.elapsed(0, stamp(2));
          timer.elapsed(1, stamp(3));
          time.reset_tsc_counter();
          time.get_timestamp(stamp(4));
          time.get_perf_cntr(stamp(5), 4);
          time.get_perf_cntr(stamp(6), 0);
          time.disable_tsc();
          done();
        }}"""
    with loaded(source, "tiled") as device:
        cycles = device.launch("export.main")
        words = device.read("stamps", np.uint16).reshape(-1, 3)
    first, last, long, short, since_reset, multiply_adds, awake = words @ [1, 1 << 16, 1 << 32]
    assert 1 << 16 < cycles - 300 < long < last - first < cycles
    assert 0 < min(short, since_reset) <= max(short, since_reset) < 60
    assert multiply_adds == 17000
    assert 17000 < awake < cycles


@pytest.mark.parametrize(("arch", "lag"), [(WSE2, 20), (TINY, 60)], ids=["wse2", "tiny"])
def test_every_import_of_time_has_the_same_stopwatch(arch, lag):
    source = f"""{importing("time")} const other = @import_module("<time>");
        export var stamps: [5, 3]u16;
        var x: f32 = 0.0;
        const many = @get_dsd(mem1d_dsd, .{{ .base_address = &x, .extent = 100, .stride = 0 }});
        fn work(at: u16) void {{
          @fmacs(many, many, many, 1.0);
          other.get_timestamp(@ptrcast(*[3]u16, &stamps[at, 0]));
        }}
        fn main() void {{
          work(0); work(1);
          time.enable_tsc(); work(2);
          time.disable_tsc(); work(3); work(4);
          done();
        }}"""
    stamps = run(source, {"stamps": np.uint16}, backend="tiled", arch=arch)["stamps"][::3].tolist()
    first, second, restarted, stopped, still = stamps
    assert 100 < first <= second - 100
    assert 100 < restarted < second
    assert restarted < stopped == still < restarted + lag


def test_random_numbers_have_their_distributions():
    source = f"""{importing("random")}
        export var singles: [1000]f32;
        export var normals: [1000]f32;
        export var halves: [1000]f16;
        export var integers: [1000]u32;
        fn main() void {{
          for (@range(u16, 1000)) |i| {{
            singles[i] = random.random_f32(-3.0e38, 3.0e38);
            normals[i] = random.random_normal_f32();
            halves[i] = random.random_f16(1024.0, 1028.0);
            integers[i] = random.random_pow_u32(i % 4 * 11);
          }}
          for ([2]u32{{ 0, 0xFFFFFFFF }}) |seed| {{
            random.set_global_prng_seed(seed);
            const first = random.random_pow_u32(32);
            @assert(random.random_pow_u32(32) != first);
            random.set_global_prng_seed(seed);
            @assert(random.random_pow_u32(32) == first);
          }}
          done();
        }}"""
    dtypes = {"singles": "f4", "normals": "f4", "halves": "f2", "integers": "u4"}
    got = run(source, dtypes, backend="tiled")
    quantiles = [0.023, 0.159, 0.5, 0.841, 0.977]
    for values, points in (
        (got["singles"] / 3e38, 2 * np.array(quantiles) - 1),
        (got["normals"], [-2, -1, 0, 1, 2]),
    ):
        np.testing.assert_allclose(
            [(values < each).mean() for each in points], quantiles, atol=0.05
        )
    values, counts = np.unique(got["halves"], return_counts=True)
    assert values.tolist() == [1024, 1025, 1026, 1027]
    assert counts.min() > 200
    used = np.bitwise_or.reduce(got["integers"].reshape(-1, 4))
    assert used.tolist() == [0, 2**11 - 1, 2**22 - 1, 2**32 - 1]


def test_complex_arithmetic_and_halves():
    body = """
        const a = complex.get_complex_64(one, 2.0);
        const b = complex.get_complex(3.0 * one, -5.0);
        const product = complex.multiply_complex_64(a, b);
        @assert(product.real == 13.0 and product.imag == 1.0);
        const c: complex.complex_32 = complex.get_complex_32(@as(f16, one), 4.0);
        const sum = complex.add_complex_32(c, complex.multiply_complex_32(c, c));
        @assert(sum.real == -14.0 and sum.imag == 12.0);
        @assert(complex.subtract_complex_64(a, b).imag == 7.0);
        @assert(complex.subtract_complex_32(c, sum).real == 15.0);
        @assert(complex.add_complex_64(a, b).real == 4.0);
        @assert(data_utils.lo16(0x12345678) == 0x5678 and data_utils.hi16(0x12345678) == 0x1234);
        @assert(data_utils.lo32(0x100000002) == 2 and data_utils.hi32(0x100000002) == 1);"""
    check(body, importing("complex", "data_utils") + "export var one: f32 = 1.0;")


def test_strings_and_types():
    body = """
        @comptime_assert(string.comptime_int_to_string(-120) == "-120");
        const text = string.fmt("{s}_{d} {X} {b} {{d}", .{ "pe", 0, @as(u16, 0xBEEF), 5 });
        @comptime_assert(text == "pe_0 BEEF 101 {d}" and string.fmt("", .{}) == "");
        @comptime_assert(types.is_unsigned_int(u3) and !types.is_unsigned_int(i16));
        @comptime_assert(types.is_signed_int(i64) and !types.is_signed_int(f32));
        @comptime_assert(types.is_float(bf16) and types.is_numeric(u8));
        @comptime_assert(!types.is_numeric(color));
        @comptime_assert(types.is_dsd(fabin_dsd) and !types.is_dsd(dsr_dest));
        @comptime_assert(types.is_dsr(dsr_src1) and !types.is_dsr(u16));
        @comptime_assert(types.byte_size_of([3]f32) == 12 and types.word_size_of([3]u8) == 2);
        @comptime_assert(types.bit_size_of(u3) == 3 and types.bit_size_of([2]u16) == 32);"""
    check(body, importing("string", "types"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('"{f}", .{1}', "a field is"),
        ('"{d", .{1}', "a field is"),
        ('"{d}", .{1, 2}', "more arguments than fields"),
    ],
)
def test_a_bad_format_is_refused(arguments, message):
    assert message in refusal(importing("string") + f"comptime {{ _ = string.fmt({arguments}); }}")


def test_malloc_aligns_and_runs_out():
    body = """
        const first = malloc.malloc_u16(3);
        const second = malloc.malloc_f32(2);
        @assert(@bitcast(u16, second) - @bitcast(u16, first) == 8);
        @assert(malloc.has_enough_words(3) and !malloc.has_enough_words(4));
        @assert(malloc.has_enough_double_words(1) and !malloc.has_enough_double_words(32768));
        malloc.free();
        @assert(@bitcast(u16, malloc.malloc_u64(1)) + 8 == @bitcast(u16, malloc.malloc_i64(1)));
        malloc.free();
        const Pair = struct { a: u16, b: u32 };
        @assert(@bitcast(u16, malloc.malloc(Pair, 2)) == @bitcast(u16, first));
        _ = malloc.malloc_f16(3);"""
    arena = importing("malloc", params=".{ .buffer_num_words = 11, .asserts_enabled = true }")
    check(body, arena)
    with pytest.raises(Faulted, match="has_enough_space"):
        check(body + "_ = malloc.malloc_i16(1);", arena)


def test_dsd_ops_choose_by_type():
    a, b = np.array([6, -3, 20, 1]), np.array([2, 5, -1, 3])
    floats, numbers = ("f16", "f32"), ("f16", "f32", "i16")
    # Each is a function's types, the types of its operands, its other arguments, and the result.
    cases = [
        *((f"mov({t}", (t, t), "", a) for t in (*numbers, "i32")),
        *((f"convert({to}, {t}", (to, t), "", a) for to in numbers for t in numbers),
        *((f"add({t}, {t}", (t, t, t), "", a + b) for t in numbers),
        *((f"sub({t}", (t, t, t), "", a - b) for t in numbers),
        *((f"mul({t}", (t, t, t), "", a * b) for t in floats),
        *((f"max({t}", (t, t, t), "", np.maximum(a, b)) for t in floats),
        *((f"fmac({t}, {t}", (t, t, t), "3.0,", a + 3 * b) for t in floats),
        *((f"neg({t}", (t, t), "", -a) for t in floats),
        *((f"abs({t}", (t, t), "", abs(a)) for t in floats),
        *((f"norm({t}", (t, t), "", 2 * np.frexp(a)[0]) for t in floats),
        *((f"scale({t}", (t, t, "i16"), "", a * 2.0**b) for t in floats),
        ("add(f32, f16", ("f32", "f32", "f16"), "", a + b),
        ("fmac(f32, f16", ("f32", "f32", "f16"), "3.0,", a + 3 * b),
    ]
    source, body, results = importing("dsd_ops"), "", {}
    for at, (call, types, others, _) in enumerate(cases):
        names = [f"v{at}_{place}" for place in range(len(types))]
        for name, type_, values in zip(names, types, (0 * a, a, b), strict=False):
            source += f"export var {name} = [4]{type_}{{ {', '.join(map(str, values))} }};\n"
        dsds = "".join(f"@get_dsd(mem1d_dsd, |i|{{4}} -> {name}[i]), " for name in names)
        body += f"@assert(dsd_ops.{call}, {dsds} {others} .{{}}));\n"
        results[names[0]] = f"{types[0][0]}{int(types[0][1:]) // 8}"
    got = run(f"{source} fn main() void {{ {body} done(); }}", results)
    for (call, *_, wanted), values in zip(cases, got.values(), strict=True):
        assert values.tolist() == wanted.tolist(), call


@pytest.mark.parametrize(
    "call", ["mul(i16, v, v, v", "add(f16, f32, v, v, v", "convert(u16, f32, v, v"]
)
def test_dsd_ops_refuse_other_types(call):
    source = f"""{importing("dsd_ops")} var a: [4]f32;
        const v = @get_dsd(mem1d_dsd, .{{ .base_address = &a, .extent = 4 }});
        fn main() void {{ dsd_ops.{call}, .{{}}); }}"""
    assert re.search("has no such operation|cannot add", refusal(source).splitlines()[0])


def test_directions():
    body = """
        const compass = [4]direction{ NORTH, EAST, SOUTH, WEST };
        for (compass) |d, at| {
          @assert(directions.rotate_clockwise(d) == compass[(at + 1) % 4]);
          @assert(directions.flip(d) == compass[(at + 2) % 4]);
          @assert(directions.rotate_counterclockwise(d) == compass[(at + 3) % 4]);
          @assert(directions.flip_vertical(d) == compass[(6 - at) % 4]);
          @assert(directions.flip_horizontal(d) == compass[(4 - at) % 4]);
          @assert(directions.dirToTxBits(d) == tx[at]);
          @assert(directions.dirToRxBits(d) == rx[at]);
        }
        @assert(directions.flip(RAMP) == RAMP and directions.rotate_clockwise(RAMP) == RAMP);
        @assert(directions.dirToRxBits(RAMP) == 512 and directions.dirToTxBits(RAMP) == 16);"""
    bits = "const tx = [4]u16{ 8, 2, 4, 1 }; const rx = [4]u16{ 256, 64, 128, 32 };"
    check(f"comptime {{ {body} }} {body}", importing("directions") + bits)


def test_control_payloads_have_the_routers_format():
    source = f"""{importing("control")}
        const op = control.opcode;
        const id = @get_control_task_id(40);
        const commands = [8]op{{
          op.SWITCH_ADV, op.TEARDOWN, op.SWITCH_RST, op.TEARDOWN,
          op.NOP, op.SWITCH_ADV, op.SWITCH_RST, op.TEARDOWN,
        }};
        const hidden = [8]bool{{ true, false, true, false, false, true, false, true }};
        export var payloads: [5]u32;
        fn main() void {{
          payloads = [5]u32{{
            control.encode_control_task_payload(id),
            control.encode_single_payload(op.SWITCH_RST, false, id, 0xBEEF),
            control.encode_single_payload(op.TEARDOWN, true, {{}}, 0xBEEF),
            control.encode_payload(control.MAX_CMDS, commands, hidden, true, id),
            control.encode_payload(1, [1]op{{op.SWITCH_ADV}}, [1]bool{{false}}, true, {{}}),
          }};
          done();
        }}"""

    def packed(task, opcodes=(), hidden=()):
        fields = {f"op{slot}": each for slot, each in enumerate(opcodes)}
        return CONTROL_PAYLOAD.pack(task=task, **fields, **{f"hide{slot}": 1 for slot in hidden})

    assert run(source, {"payloads": np.uint32})["payloads"].tolist() == [
        packed(40),
        packed(40, [2]) | 0xBEEF,
        packed(31, [3], range(8)),
        packed(40, [1, 3, 2, 3, 0, 1, 2, 3], [0, 2, 5, 7]),
        packed(31, [1], range(1, 8)),
    ]
