"""The rules of the manual's pages on syntax, types, comptime and general builtins."""

import re

import pytest

from tests.firmware.csl.support import ONE_PE, compile_pe, refusal
from waferlab.firmware import InputError

GLOBALS = """var n: u16; var i: i16; var x: f32; var a: [4]u16; fn f() void {}
const E = enum(u16) { A, B }; const S = struct { v: u16 }; var s: S;
"""

ERRORS = {
    # Numbers
    "var y: f16 = 1.0e10;": "10000000000.0 does not fit in f16",
    "var y: f16 = 65520.0;": "does not fit in f16",
    "x = -1.0e39;": "does not fit in f32",
    "x += 1.0e39;": "does not fit in f32",
    "_ = x < 1.0e39;": "does not fit in f32",
    "_ = [2]f16{ 1.0, 7.0e4 };": "does not fit in f16",
    "var y: f16 = if (n > 0) 1.0 else 1.0e6;": "does not fit in f16",
    "const y: bf16 = 1.0e39;": "does not fit in bf16",
    "const y: f16 = 70000;": "70000 does not fit in f16",
    "var y: u5 = 31 + 1;": "32 does not fit in u5",
    "var y: i4 = -8 - 1;": "-9 does not fit in i4",
    "var y: u0 = 1;": "1 does not fit in u0",
    "n += 70000;": "does not fit in u16",
    "_ = n > -1;": "-1 does not fit in u16",
    "n = 1.0;": "expected u16, not comptime_float",
    "var y: u32 = i;": "expected u32, not i16",
    "var y: f16 = x;": "expected f16, not f32",
    "x = n;": "expected f32, not u16",
    "_ = 1.0 / 0.0;": "division by zero",
    "_ = x % x;": "% does not apply to f32",
    "_ = !n;": "! does not apply to u16",
    "_ = ~true;": "~ does not apply to bool",
    "_ = E.A < E.B;": "< does not apply to enum",
    "_ = @as(enum(u16) { C }, E.A);": "one enum cannot become another",
    "_ = enum(u16) { A = 1, B = 1 };": "another member already has the value 1",
    "var y: cb16 = 1.0;": "cb16 exists only at comptime",
    "_ = @as(cb16, x);": "cb16 exists only at comptime",
    # Pointers
    "var p: *fn() void = f;": r"expected \*fn\(\) void, not fn\(\) void",
    "var p: *const u16 = &n; var q: *u16 = p;": r"expected \*u16, not \*const u16",
    "var p: [*]u16 = &a; var q: *[4]u16 = p;": r"expected \*\[4\]u16",
    "var p: [*]u16 = &a; p.* = 1;": "needs a pointer to one value",
    "var p: [*]u16 = &n;": r"expected \[\*\]u16, not \*u16",
    "const p: [*]u16 = &a; p[4] = 1;": "the index 4 is outside a",
    "_ = &([2]i16{ 0, 0 })[1];": "only a variable has an address",
    "const y = 1; _ = &y;": "comptime_int exists only at comptime, so nothing can point to it",
    "_ = *[2]type;": "nothing can point to it",
    "_ = @ptrcast(*comptime_string, &n);": "nothing can point to it",
    "_ = @bitcast(*u16, @as(f16, x));": "a pointer is made from an integer, not f16",
    "var y: packed struct { a: u8, b: u8 }; _ = &y.b;": "a field of a packed type has no address",
    # Other types
    "var y: anyopaque;": "anyopaque has no values",
    "_ = [2]anyopaque;": "anyopaque has no values",
    "_ = struct { v: anyopaque };": "anyopaque has no values",
    "_ = fn(anyopaque) void;": "anyopaque has no values",
    "_ = fn() anyopaque;": "anyopaque has no values",
    "const y: anytype = 1;": "anytype can only be the type of a function's parameter",
    "_ = [2][2]u16;": "elements cannot be arrays",
    "_ = packed struct { c: color };": "a field of a packed type is .*, not color",
    "_ = packed union { a: u8, b: u16 };": "must all have the same width",
    "var y: void = {};": "exists only at comptime",
    "s = .{};": "the field .v of .* is missing",
    "s = .{ .v = 1, .w = 2 };": "has no field .w",
    "s = struct { v: u16 }{ .v = 1 };": "expected struct",
    "_ = .{ .v = 1 }[0];": "cannot be indexed",
    "_ = .{ 1, 2 }[n];": "must be known at comptime",
    "comptime { const u = union { a: u16, b: i16 }{ .a = 1 }; _ = u.b; }": "holds its field a",
    "var y: u16 align(3);": "must be a power of two",
    # Control flow
    "b: { if (n > 0) break :b false; }": "b can end without a break",
    "const y = b: { if (n > 0) break :b i; break :b 0.5; };": "have no common type",
    "const y = if (n > 0) n;": "have no common type",
    "b: for (a) |_| { b: for (a) |_| {} }": "the label b is already in use",
    "{ const y = 1; } _ = y;": "nothing is named y",
    "for (a) |y| y = 1;": "y is constant",
    "switch (x) { else => {} }": "a switch needs an integer or an enum, not f32",
    "switch (n) { n => {}, else => {} }": "exists only at run time",
    "switch (@as(E, n)) { E.A => {} }": "needs an else, or a case for B",
    "comptime n = 1;": "n exists only at run time",
    "comptime var y: u16 = 1; _ = &y;": "has no address",
    "for (a) |y| @comptime_print(y);": "not known at comptime",
    "_ = @range(u16, 0, 4, 0);": "step cannot be 0",
    "_ = @get_string_from_byte(256);": "does not fit in u8",
    "_ = @concat_structs(.{ .a = 1 }, .{1});": "cannot be joined",
}

WARNINGS = {
    "x = 1;": "forbids an integer as f32",
    "x *= 2;": "forbids an integer as f32",
    "const y: f16 = @as(f32, 1.0);": "forbids f32 as f16",
    "const y: bf16 = @as(f16, 1.0);": "forbids f16 as bf16",
    "n = n << i;": "forbids a shift by an i16",
    "n >>= i;": "forbids a shift by an i16",
    "i = ~1;": "forbids ~ on a comptime_int",
    "n = (&a)[1];": r"forbids anything but \.\* on a \*\[4\]u16",
    "n = (&s).v;": r"forbids anything but \.\* on a \*struct",
    "_ = &n == &a[0];": r"forbids == on \*u16",
    "switch (n > 0) { true => {}, false => {} }": "forbids a switch on bool",
    "_ = @zeros([2]bool);": "forbids @zeros of bool",
    "_ = comptime @ptrcast(*u8, &n);": "forbids @ptrcast at comptime",
    "n = @as(u16, 70000);": "70000 does not fit in u16, and becomes 4464",
    "n = @as(u16, -1.5);": "-1.5 does not fit in u16, and becomes 0",
    "_ = @as(f16, 1.0e10);": "does not fit in f16, and becomes inf",
}

ALLOWED = """
    const largest: f16 = 65519.0;
    const tiny: f16 = 1.0e-10;
    @comptime_assert(largest == 65504.0 and tiny == 0.0 and @as(u8, 255.9) == 255);
    const six: cb16 = 6.0;
    @comptime_assert(@bitcast(u16, six) == 0b0101100100000000 and @as(f32, six * six) == 36.0);
    @comptime_assert(@bitcast(u16, @as(bf16, 6.0)) == 0b0100000011000000);
    x = six + @as(f32, @as(bf16, 0.5));
    const wide: i32 = 5;
    i = wide;
    var grid: [2, 2]u16;
    const flat: [*]u16 = &grid;
    const sum = b: { f(); break :b 1; } + 42;
    @comptime_assert(sum == 43 and !(false and invalid));
    b: { if (n > 0) break :b {}; }
    const r = @get_dsr(dsr_src0, 3);
    @comptime_assert(r == r and r != @get_dsr(dsr_src0, 2) and @get_int(r) == 3);
"""

# Each is wrong with the 16-bit float that the program does not have.
HALVES = [
    "var h: H = 1.0;",
    "var h: [2]H;",
    "var h: struct { a: u16, b: H };",
    "var h: [*]H;",
    "fn main() void { var h: H = 1.0; }",
    "fn main() void { _ = @as(H, x); }",
    "fn main() void { _ = @as(H, n); }",
    "fn main() void { _ = @bitcast(H, n); }",
    "fn main() void { _ = @ptrcast([*]H, &a); }",
    "fn main() void { const h: H = if (n > 0) 1.0 else 2.0; }",
    "const h = [2]H{ 1.0, 2.0 }; fn main() void { x = h[n]; }",
    "const h = [1]H{1.0}; fn main() void { const d = @get_dsd(mem1d_dsd, "
    ".{ .base_address = &h, .extent = 1 }); @fmovh(d, d); }",
    "fn g(h: H) void {} fn main() void { g(1.0); }",
    "fn g() H { return 1.0; } fn main() void { _ = g(); }",
    "export fn g(h: H) void {}",
]


def in_main(statement):
    return f"{GLOBALS}fn main() void {{ {statement} }}"


@pytest.mark.parametrize(("statement", "message"), ERRORS.items())
def test_an_error(statement, message):
    assert re.match(rf"\S*pe\.csl:3:\d+: error: .*{message}", refusal(in_main(statement)))


def test_what_has_one_meaning_is_a_warning():
    warnings = compile_pe(in_main("\n".join(f"{{ {each} }}" for each in WARNINGS))).warnings
    for line, (warning, message) in enumerate(zip(warnings, WARNINGS.values(), strict=True), 3):
        assert re.match(rf"\S*pe\.csl:{line}:\d+: warning: .*{message}", warning)


def test_what_is_allowed():
    assert compile_pe(in_main(ALLOWED)).warnings == []


@pytest.mark.parametrize("source", HALVES)
def test_only_one_16_bit_float_runs(source):
    source += "" if "main" in source else "fn main() void {}"
    for chosen, other in ("f16", "bf16"), ("bf16", "f16"):
        text = refusal(GLOBALS + re.sub(r"\bH\b", other, source), bf16=chosen == "bf16")
        assert re.match(rf"\S*pe\.csl:3:\d+: error: {other} exists only at comptime", text)
    assert compile_pe(GLOBALS + re.sub(r"\bH\b", "bf16", source), bf16=True).warnings == []


@pytest.mark.parametrize(
    "source", ["const overflow: i16 = 10000000000000;", "var y = [1]f16{1.0e10};", "var y = 0.0;"]
)
def test_a_plain_global_is_checked_though_nothing_names_it(source):
    assert re.match(r"\S*pe\.csl:1:\d+: error: ", refusal(source))


@pytest.mark.parametrize(
    ("type_", "text", "message"),
    [
        ("u16", "null", "expected u16, but the JSON has null"),
        ("u8", "256", "256 does not fit in u8"),
        ("f16", "100000", "does not fit in f16"),
        ("u16", "1.5", "expected u16, not comptime_float"),
        ("[2, 1]u16", "[[1], [2]]", "expected u16, but the JSON has"),
        ("[3]u16", "[1, 2]", "needs 3 values"),
        ("comptime_struct", '{"a:u8": "1"}', 'data.json: under "a:u8": expected u8'),
        ("comptime_struct", '{"a": 1}', "a JSON label must be a name and a type"),
        ("comptime_struct", '{"a:u8": 1, "a:u16": 1}', "have the same name"),
    ],
)
def test_wrong_json(type_, text, message):
    source = f'comptime {{ _ = @import_comptime_value({type_}, "data.json"); }}'
    assert message in refusal(source, files={"data.json": text})


def test_json_has_one_kind_of_number():
    source = """const j = @import_comptime_value(comptime_struct, "data.json");
    fn main() void { @comptime_assert(j.whole == 3 and j.real == 2.0); }"""
    assert compile_pe(source, {"data.json": '{"whole:u8": 3.0, "real:f32": 2}'}).warnings == []


def exporting(name, source):
    layout = ONE_PE.replace("}", f"{name} }}")
    return compile_pe(f"fn main() void {{}} {source}", layout=layout)


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        (f'@export_name("f", fn({"u16, " * 16}) void);', "", "at most 15 arguments"),
        ('@export_name("p", [*]bf16, true);', "", "bf16 exists only at comptime"),
        ('@export_name("p", comptime_int, true);', "", "exists only at comptime"),
        ("_ = @has_exported_tensors();", "", "cannot be used in a layout block"),
        ("", "comptime { _ = @has_exported_tensors(); }", "cannot be used in a top-level"),
        ("", "comptime { for (.{ 0, 1 }) |c| @rpc(@get_color(c)); }", "only one @rpc"),
    ],
)
def test_a_wrong_export(name, source, message):
    with pytest.raises(InputError, match=message):
        exporting(name, source)


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("u16", "var p: u16;", "with no third argument"),
        ("[2]u16, true", "var p: [2]u16;", "forbids exporting [2]u16"),
        ("u16, false", "var p: u16;", "@export_name true, not false"),
        ("u16, true", "const p: u16 = 1;", "@export_name false, not true"),
    ],
)
def test_an_export_that_only_works_here(name, source, message):
    compiled = exporting(
        f'@export_name("p", {name});', f"{source} comptime {{ @export_symbol(p); }}"
    )
    (warning,) = compiled.warnings
    assert message in warning
