"""`export` and `extern`, between the modules of a PE."""

import re
from itertools import permutations

import pytest

from tests.firmware.csl.support import check, compile_pe, refusal, run

MODULES = {
    "user.csl": """
        extern var count: u32;
        extern const table: [2]u16;
        extern fn twice(u32) u32 linkname("doubled");
        export var counter: *u32 = &count;
        export var chosen: *const fn(u32) u32 = twice;
        export fn odd(n: u32) bool { return n > 0 and even(n - 1); }
        extern fn even(n: u32) bool;
        const dsd = @get_dsd(mem1d_dsd, .{ .base_address = &count, .extent = 1 });
        fn use() void { @mov32(dsd, chosen(twice(counter.*)) + table[1]); }""",
    "owner.csl": """
        export var seven: u32 linkname("count") = 7;
        export const table = [2]u16{ 1, 2 };
        export fn doubled(n: u32) u32 { return 2 * n; }
        export fn even(n: u32) bool { return n == 0 or odd(n - 1); }
        extern fn odd(u32) bool;""",
}
LINES = (
    'const user = @import_module("user.csl");',
    'const owner = @import_module("owner.csl");',
    "extern var count: u32; export var here = &count;",
)


@pytest.mark.parametrize("lines", list(permutations(LINES)), ids=range(6))
def test_any_order(lines):
    body = "user.use(); @assert(here.* == 30 and here == &owner.seven and user.odd(count + 1));"
    check(body, "\n".join(lines), files=MODULES)


def test_exports_that_point_to_each_other():
    form = "extern var {0}: [1]u16; export var {1}: [1]u16; export var to_{0} = &{0};"
    source = form.format("a", "b") + 'const m = @import_module("m.csl");'
    check("@assert(to_a == &m.a and m.to_b == &b);", source, files={"m.csl": form.format("b", "a")})


def test_an_export_that_only_a_function_imports():
    body = '@assert(late == 3); _ = @import_module("m.csl");'
    check(body, "extern var late: u16;", files={"m.csl": "export var late: u16 = 3;"})


def test_the_host_reaches_an_extern():
    layout = """layout {
      @set_rectangle(1, 1); @set_tile_code(0, 0, "pe.csl");
      @export_name("main", fn() void); @export_name("x", u16, true);
    }"""
    source = """extern fn main() void; extern var x: u16; comptime { @export_symbol(x); }
    export var y: u16 linkname("x") = 1;
    export fn real() void linkname("main") { y += 4; done(); }"""
    assert run(source, {"x": "u2"}, layout=layout)["x"].tolist() == [5]


def test_an_extern_that_nothing_names_needs_no_export():
    assert compile_pe("extern var x: u16; extern fn f() void; fn main() void {}").warnings == []


@pytest.mark.parametrize(
    "type_",
    [
        *("i8", "u64", "bool", "color", "[2]f32", "[*]@fp16()", "*const fn(i16) void"),
        *("enum(u16) { a }", "extern struct { a: i16 }", "extern union { a: i16, b: f32 }"),
        "packed struct { a: u3, b: u13 }",
    ],
)
def test_what_can_be_exported(type_):
    compiled = compile_pe(f"export var x: {type_}; fn main() void {{}}")
    assert "x" in compiled.program.images[0].symbols


OTHER = 'const m = @import_module("m.csl");'
WRONG = {
    "extern var y: u16 = 1;": "cannot have a value",
    "extern fn g() void {}": "has a body unless it is extern",
    "export param p: u16;": "a param cannot be export",
    "extern var y: u16; export var p = &y;": "no module exports y",
    "extern var x: i16;": r"x is `var` and i16 at \S*pe.csl:1, but `var` and u16 here",
    "extern const x: u16;": "x is `const` and u16",
    "extern fn f(u16) void;": r"f is `fn` and fn\(u16\) void",
    "export var x: u16;": "x is already exported",
    'const again = @import_module("m.csl");': "x is already exported",
    "var x: u16;": "both must be export or extern",
    'var y: u16 linkname("x"); export var p = &y;': "both must be export or extern",
    "extern fn f() void; comptime { f(); }": "f is extern, so comptime code cannot call it",
    "extern const c: u16; fn main() void { c = 2; }": "c is constant",
    "export var y: u3;": "an export var cannot have the type u3",
    "export var y: struct { a: i16 };": "cannot have the type struct",
    "export var y: mem1d_dsd;": "cannot have the type mem1d_dsd",
    "extern var y: *direction;": r"an extern var cannot have the type \*direction",
    "export const y = 1;": "cannot have the type comptime_int",
    "export var y: packed struct { a: u3 };": "cannot have the type packed",
    "export fn g(a: direction) void {}": "an export fn cannot have the type",
    "export fn g(a: anytype) void {}": "an export fn cannot have the type",
    "export inline fn g() void {}": "an inline function has no symbol",
    'inline fn g() linkname("h") void {}': "an inline function has no symbol",
    "const T = extern struct { a: u3 };": "a field of an extern type cannot have the type u3",
    'fn main() void { var y: u16 linkname("z"); }': "only a global has a linkname",
}


@pytest.mark.parametrize(("source", "message"), WRONG.items())
def test_a_wrong_declaration(source, message):
    module = "export var x: u16; export const c: u16 = 1; export fn f() void {}"
    text = refusal(source + OTHER, files={"m.csl": module})
    assert re.match(rf"\S*\.csl:1:\d+: error: .*{message}", text)
