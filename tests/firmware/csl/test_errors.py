"""What is refused, and what the message says."""

import re

import pytest

from tests.firmware.csl.support import compile_files, compile_pe, refusal, run
from waferlab.cosim import Faulted, Stalled
from waferlab.firmware import InputError
from waferlab.firmware.wse.arch import WSE3

DSDS = """var a: [4]f32; var n: u16;
const m = @get_dsd(mem1d_dsd, .{.base_address = &a, .extent = 4});
const input = @get_dsd(fabin_dsd, .{.fabric_color = @get_color(1), .extent = 4});
const id = @get_local_task_id(10);
task t() void {}
"""

STATEMENTS = {
    "const x = 1 +;": "expected",
    "const x = 1 | 2 & 3;": "put brackets",
    "const x = mian;": "nothing is named mian; did you mean main?",
    "const x: u8 = 256;": "256 does not fit in u8",
    "const x: u8 = n;": r"expected u8, not u16; @as\(u8, ...\) converts it",
    "var x: i16; const y = x + n;": "i16 and u16 have no common type",
    "var x = 1;": "the var x needs a type",
    "const x = 1; x = 2;": "x is constant",
    "a[4] = 1.0;": "the index 4 is outside 0 to 3",
    "n = n / 0;": "division by zero",
    "if (n) {}": "expected bool, not u16",
    "break;": "this break is not inside a loop",
    "switch (n) { 1 => {}, 1 => {}, else => {} }": "already covered",
    "switch (n) { 1 => {} }": "needs an else",
    "const x = comptime n;": "n exists only at run time",
    "comptime var x = 1; if (n > 0) x = 2;": "cannot change in code that may or may not run",
    "t();": "a task cannot be called",
    "done(1);": "done takes 0 arguments, not 1",
    "const x = @bitcast(f32, n);": "u16 has 16 and f32 has 32",
    "@fadd(m, m, m);": "there is no builtin @fadd; did you mean fadds?",
    "@fadds(m, m);": "@fadds takes 3 to 4 arguments, not 2",
    "@fadds(m, m, n);": "expected f32, not u16",
    "@fmovs(input, m);": "a fabin_dsd cannot be a destination",
    "@fmovs(&n, m);": "a pointer to a 32-bit number",
    "@fmacs(m, m, m, m);": "expected a number, not mem1d_dsd",
    "@fmovs(m, m, .{.async = true});": "needs an operand on the fabric",
    "@fmovs(m, input, .{.activate = id});": r"\.activate needs \.async = true",
    "@fmovs(m, input, .{.asynk = true});": r"has no field \.asynk; did you mean async?",
    "@fmovs(m, input, .{.async = true, .activate = t});": "t must be bound to one ID",
    "const x = |i|{4} -> a[i * i];": "must be affine",
    "const x = @get_color(24);": "wse2 has colors 0 to 23, not 24",
    "const x = @get_output_queue(6);": "wse2 has output queues 0 to 5, not 6",
    "const x = @concat_structs(.{.a = 1}, .{.a = 2});": r"both structs have the field \.a",
    "@bind_local_task(t, id);": "may only be used in a top-level comptime block",
    "comptime @fmovs(m, m);": "may only be used at run time",
    "@set_config(0x7E80, 0);": "a program may not write CODE_END",
    '@comptime_assert(1 > 2, "too small");': "this assertion failed: too small",
    'const x = @import_module("absent.csl");': "absent.csl",
    r'const x = @import_module("a\x00.csl");': "cannot have a zero byte",
    "const x = @bitcast(color, @as(u16, 40));": "wse2 has colors 0 to 23, not 40",
    "const x = @get_dsd(fabin_dsd, .{.fabric_color = 24, .extent = 1});": "0 to 23, not 24",
    "@fmovs(m, &a[0]);": "not a pointer",
    "if (n > 0) const x = 1;": "needs braces",
    "_ = @type_of(spin: { while (true) {} });": "never gives a value",
    "comptime var x = [2]u16{1, 2}; x[n] = 1;": "the comptime var x is found only at run time",
}

DECLARATIONS = {
    "const x = y; const y = x; comptime { _ = x; }": "x depends on itself",
    "param p: u16; comptime { _ = p; }": "the param p has no value",
    "fn f() u16 { if (n > 0) return 1; } fn main() void { n = f(); }": "can end without returning",
    "comptime { @bind_local_task(t, id); @bind_local_task(t, id); }": "task ID 10 is already bound",
    "comptime { @export_symbol(n); }": "the layout has no @export_name for n",
    'comptime { @export_symbol(n, "main"); }': r"exports main as fn\(\) void, not u16",
    "export var big: [13000]f32;": r"its largest variables are big \(52,000\)",
    "const r = @get_dsr(dsr_src0, 0); fn main() void { "
    "@load_to_dsr(r, m, .{.save_address = true}); @fmovs(r, m); @fmovs(m, r); }": "one operand's",
}

UNSUPPORTED = {
    'asm("nop");': "inline assembly",
    "var x: u1025 = 1;": "u1025 at run time",
    "const x: u16777215 = 1;": "u16777215: an integer has at most 8,192 bits",
    "@frcps(m, m);": "@frcps on wse2",
    "n = @get_config(0x7000);": "the register 0x7000",
    'const x = @import_module("<nothing>");': "the library <nothing>",
}

RUNAWAYS = {
    "fn f(x: u32) u32 { return f(x + 1); } comptime { _ = f(0); }": "calls go 256 deep",
    "fn f(comptime x: u32) void { f(x + 1); } fn main() void { f(0); }": "calls go 256 deep",
    "comptime { while (true) {} }": "has taken 250,000 steps",
    "fn main() void { inline while (true) { done(); } }": "has taken 250,000 steps",
    'const again = @import_module("pe.csl");': "imports go 256 deep",
    "comptime { var x = 2; while (true) x *= x; }": "at most 8,192 bits",
    'comptime { var s = "ab"; while (true) s = @strcat(s, s); }': "at most 1,048,576 bytes",
    "comptime { _ = @zeros([1 << 30]u8); }": "at most 1,048,576 elements",
    "comptime { var T = u8; while (true) T = *T; }": "nested more than 400 deep",
    "comptime { var x = @zeros([2]struct { a: [1 << 20]u8 }); }": "1,048,576 elements in all",
    "comptime { while (true) _ = @zeros([1 << 20]u8); }": "has taken 250,000 steps",
    f"const x = {'(' * 5000}1{')' * 5000};": "400",
    f"const x = 1{' + 1' * 5000};": "400",
}


@pytest.mark.parametrize(("statement", "message"), STATEMENTS.items())
def test_a_wrong_statement(statement, message):
    text = refusal(f"{DSDS}fn main() void {{ {statement} }}")
    assert re.match(rf"\S*pe\.csl:6:\d+: error: .*{message}", text)


@pytest.mark.parametrize(("source", "message"), DECLARATIONS.items())
def test_a_wrong_declaration(source, message):
    assert re.search(message, refusal(DSDS + source))


@pytest.mark.parametrize(("statement", "name"), UNSUPPORTED.items())
def test_what_we_lack_is_refused_by_name(statement, name):
    assert f"waferlab does not support {name}" in refusal(f"{DSDS}fn main() void {{ {statement} }}")


@pytest.mark.parametrize(("source", "message"), RUNAWAYS.items(), ids=lambda text: text[:40])
def test_a_runaway_meets_a_limit(source, message):
    text = refusal(source)
    assert message in text
    assert len(text) < 4000


def test_generation_3s_rules():
    for statement, message in {
        "@fadds(m, input, input);": "only one source may be a fabin_dsd",
        "_ = @get_data_task_id(@get_color(1));": "expected input_queue, not color",
        "_ = @get_local_task_id(7);": "wse3 has local task IDs 8 to",
    }.items():
        declared = DSDS.replace(
            ".fabric_color = @get_color(1)", ".input_queue = @get_input_queue(1)"
        )
        source = f"{declared}fn main() void {{ {statement} }}"
        assert message in refusal(source, arch=WSE3)


def test_a_comptime_error_gives_its_calls_and_imports():
    library = (
        "param size: u16;\nfn half(x: u16) u16 {\n\treturn 8 / x;\n}\ncomptime { _ = half(size); }"
    )
    text = refusal(
        'const m = @import_module("lib.csl", .{ .size = 0 });', files={"lib.csl": library}
    )
    assert re.sub(r"\S*/", "", text.replace(" / ", " over ")).splitlines() == [
        "lib.csl:3:11: error: division by zero",
        "        return 8 over x;",
        "                 ^",
        "  called from lib.csl:5: comptime { _ = half(size); }",
        '  imported from pe.csl:1: const m = @import_module("lib.csl", .{ .size = 0 });',
        '  placed at layout.csl:3: @set_tile_code(0, 0, "pe.csl");',
    ]


def test_a_misspelt_param_is_a_warning():
    source = 'const m = @import_module("lib.csl", .{ .sise = 0 }); fn main() void {}'
    (warning,) = compile_pe(source, {"lib.csl": "param size = 1;"}).warnings
    assert "warning: there is no param sise to set; did you mean size?" in warning


def test_a_file_with_no_layout():
    with pytest.raises(InputError, match="has no layout block"):
        compile_files({"layout.csl": "const x = 1;"})


@pytest.mark.parametrize(
    ("statement", "error", "cause"),
    [
        ("n = 5 / n;", Faulted, "BREAKPOINT"),
        ("@bitcast(*u16, n + 0xE000).* = 1;", Faulted, "BAD_ADDRESS"),
        ("@fmovs(m, input);", Stalled, "waits to receive color 1"),
    ],
)
def test_a_failed_run_points_at_the_csl(statement, error, cause):
    with pytest.raises(error, match=rf"(?s){cause}.*pe\.csl:7: {re.escape(statement)}"):
        run(f"{DSDS}fn main() void {{\n{statement}\ndone(); }}", {}, backend="tiled")


def test_a_call_through_a_null_pointer_is_a_fault():
    source = "var n: u16; fn main() void { @bitcast(*const fn() void, n)(); done(); }"
    with pytest.raises(Faulted, match="a null function pointer"):
        run(source, {}, backend="tiled")


def test_runaway_recursion_on_the_tile_is_a_fault():
    source = "var n: u16; fn f() void { if (n == 0) f(); n *= 3; } fn main() void { f(); }"
    with pytest.raises(Faulted, match="STACK_OVERFLOW"):
        run(source, {}, backend="tiled")
