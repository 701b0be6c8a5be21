"""The manual's rules for a color's configuration, and for reaching registers."""

import re

import numpy as np
import pytest

from tests.firmware.csl.support import check, compile_files, compile_pe, refusal, run
from waferlab.cosim import Device
from waferlab.firmware import InputError
from waferlab.firmware.wse import registers, settings
from waferlab.firmware.wse.arch import WSE2, WSE3
from waferlab.firmware.wse.fabric import Pop

W, E, S, N, R = (1 << at for at in range(5))
LOCAL = """layout {{ @set_rectangle(1, 1); @set_tile_code(0, 0); }}
comptime {{ @set_local_color_config(@get_color({color}), .{{ {config} }}); }}"""
BY_LAYOUT = """layout {{ @set_rectangle(1, 1); @set_tile_code(0, 0);
@set_color_config(0, 0, @get_color({color}), .{{ {config} }}); }}"""
either_way = pytest.mark.parametrize("template", [LOCAL, BY_LAYOUT], ids=["local", "layout"])


def configured(template, config, arch=WSE2, color=3):
    source = template.format(config=config, color=color)
    return compile_files({"layout.csl": source}, arch=arch).program


def routes(fields):
    return f".routes = .{{ {fields} }}"


def switches(fields):
    return f".routes = .{{}}, .switches = .{{ {fields} }}"


def filter_(kind, fields=""):
    return f".routes = .{{}}, .filter = .{{ .kind = .{{ .{kind} = true }}, {fields} }}"


def route_is(**given):
    return lambda arch: (3, settings.route_words(arch, given))


def switch_is(**given):
    return lambda arch: (3, settings.switch_words(arch, given))


def filter_is(kind, **given):
    return lambda _: (0, settings.filter_words(3, kind, given))


INJECT = ".ce_inject_mode = .{ .low_priority = true }"
ALLOWED = [
    (WSE2, routes(""), route_is()),
    (WSE2, routes(".rx = RAMP, .tx = WEST"), route_is(rx=R, tx=W)),
    (WSE2, routes(".rx = .{ EAST, RAMP }, .tx = .{ NORTH, SOUTH }"), route_is(rx=E | R, tx=N | S)),
    (WSE3, routes(".rx = [1]direction{ EAST }, .tx = .{ WEST, RAMP }"), route_is(rx=E, tx=W | R)),
    (WSE2, routes(".color_swap_x = true, .color_swap_y = false"), route_is(swap_ew=1)),
    (WSE2, routes(".color_swap_y = true"), route_is(swap_ns=1)),
    (WSE2, routes(".pop_mode = .{ .always_pop = true }"), route_is(pop=Pop.ALWAYS)),
    (WSE2, ".routes = 0x2202, .teardown = true", route_is(rx=R, tx=E, pop=2, teardown=1)),
    (WSE2, switches(".pop_mode = .{ .no_pop = true }"), route_is()),
    (WSE2, switches(".pop_mode = .{ .pop_on_advance = true }"), route_is(pop=Pop.ON_ADVANCE)),
    (WSE2, switches(".pop_mode = .{ .pop_on_advance_nop = true }"), route_is(pop=3)),
    (WSE2, switches(".pos1 = .{ .rx = EAST }, .pos2 = .{ .tx = RAMP }"), switch_is(rx1=E, tx2=R)),
    (WSE2, switches(".pos1 = .{ .invalid = true }, .ring_mode = true"), switch_is(ring=1)),
    (WSE2, switches(".pos3 = 0x200, .current_switch_pos = 3"), switch_is(rx3=R, position=3)),
    (WSE3, switches(".pos1 = .{ .rx = WEST, .tx = .{ EAST, RAMP } }"), switch_is(rx1=W, tx1=E | R)),
    (WSE2, switches(f"{INJECT}, .pos1 = .{{ .rx = RAMP }}"), route_is(rx=R)),
    (WSE2, filter_("counter"), filter_is("counter")),
    (
        WSE2,
        filter_("counter", ".count_control = true, .filter_control = true, .init_counter = 65535"),
        filter_is("counter", count_control=1, only_control=1, count=65535),
    ),
    (
        WSE3,
        filter_("sparse_counter", ".count_data = true, .limit1 = 5, .limit2 = 0, .max_counter = 4"),
        filter_is("sparse", count_data=1, limit=5, reload=0, max=4),
    ),
    (WSE2, filter_("range", ".min_idx = 2, .max_idx = 9"), filter_is("range", min=2, max=9)),
]


@either_way
def test_what_the_manual_allows(template):
    for arch, config, meaning in ALLOWED:
        loaded, (index, words) = dict(configured(template, config, arch).registers()), meaning(arch)
        assert {each: loaded[each.at(index)].item() for each in words} == words, config


FORBIDDEN = [
    (WSE2, ".teardown = true", "needs the field .routes"),
    (WSE2, ".routes = .{}, .teardown = 1", ".teardown must be bool"),
    (WSE2, ".routes = .{}, .pos1 = .{ .rx = EAST }", "has no field .pos1"),
    (WSE2, ".routes = 0x8000", ".routes has 15 bits"),
    (WSE2, routes(".tx = .{ EAST, EAST }"), ".tx names a direction twice"),
    (WSE2, routes(".rx = .{ .side = WEST }"), ".rx must be a direction, or several"),
    (WSE2, routes(".rx = 1"), ".rx must be a direction, or several"),
    (WSE2, routes(".color_swap_x = 1"), ".color_swap_x must be bool"),
    (WSE3, routes(".rx = .{ WEST, RAMP }"), "on wse3 a route has one receive direction"),
    (WSE3, routes(".color_swap_y = true"), "color swap on wse2, but not on wse3"),
    (WSE3, ".routes = 1 << 11", "color swap on wse2, but not on wse3"),
    (WSE2, switches(".pop_mode = .{}"), "just one of no_pop"),
    (WSE2, switches(".pop_mode = .{ .no_pop = false }"), "just one of no_pop"),
    (WSE2, switches(".pop_mode = .{ .no_pop = false, .always_pop = true }"), "just one of no_pop"),
    (WSE2, ".routes = 1 << 12, .switches = .{ .pop_mode = .{ .no_pop = true } }", "different pop"),
    (WSE2, switches(".current_switch_pos = 4"), ".current_switch_pos must be 0 to 3, not 4"),
    (WSE2, switches(".current_switch_pos = -1"), ".current_switch_pos must be 0 to 3, not -1"),
    (WSE2, switches(".pos4 = .{ .rx = EAST }"), "has no field .pos4"),
    (WSE2, switches(".pos1 = .{ .invalid = false }"), ".invalid must be true"),
    (WSE2, switches(".pos1 = .{ .invalid = true, .rx = EAST }"), "and its only field"),
    (WSE2, switches(".pos2 = .{ .tx = .{} }"), ".pos2 needs a direction"),
    (WSE2, switches(".pos2 = .{ .rx = EAST, .tx = WEST }"), "changes .rx or .tx, not both"),
    (WSE2, switches(".pos3 = .{ .tx = .{ EAST, RAMP } }"), "has one transmit direction"),
    (WSE3, switches(".pos3 = .{ .rx = .{ EAST, RAMP } }"), "only one receive direction"),
    (WSE2, switches(".pos1 = 1 << 10"), ".pos1 has 10 bits"),
    (WSE3, switches(INJECT), "CE injection is for wse2"),
    (WSE2, switches(f"{INJECT}, .pos2 = .{{ .tx = EAST }}"), "a switch may have only .pos1"),
    (WSE2, switches(".ce_inject_mode = .{}"), "just one of low_priority, high_priority"),
    (WSE2, ".routes = .{}, .filter = .{ .limit1 = 1 }", "needs the field .kind"),
    (WSE2, filter_("range = true, .counter"), "just one of counter"),
    (WSE2, filter_("counter", ".limit2 = 1"), "a counter filter has no .limit2"),
    (WSE2, filter_("counter", ".min_idx = 1"), "a counter filter has no .min_idx"),
    (WSE2, filter_("counter", ".max_idx = 1"), "a counter filter has no .max_idx"),
    (WSE2, filter_("sparse_counter", ".filter_control = true"), "has no .filter_control"),
    (WSE2, filter_("range", ".max_counter = 1"), "a range filter has no .max_counter"),
    (WSE2, filter_("range", ".count_data = true"), "a range filter has no .count_data"),
    (WSE2, filter_("range", ".max_idx = 65536"), ".max_idx must be 0 to 65535, not 65536"),
    (WSE2, filter_("counter", ".limit1 = -1"), ".limit1 must be 0 to 65535, not -1"),
    (WSE2, filter_("counter", ".init_counter = 1.0"), ".init_counter must be an integer"),
]


def at_line(line, message):
    return pytest.raises(InputError, match=rf"layout\.csl:{line}:.* error: .*{re.escape(message)}")


@either_way
@pytest.mark.parametrize(("arch", "config", "message"), FORBIDDEN, ids=[e[1] for e in FORBIDDEN])
def test_what_the_manual_forbids(template, arch, config, message):
    with at_line(2, message):
        configured(template, config, arch)


@either_way
def test_only_some_colors_of_wse3_have_a_switch(template):
    switching = switches(".pos1 = .{ .rx = RAMP }")
    for color in (10, 11, 14, 15, 18, 19):
        with at_line(2, f"color {color} has no switch on wse3"):
            configured(template, switching, WSE3, color)
    configured(template, switching, WSE2, 10)
    configured(template, switching, WSE3, 20)
    configured(template, switches(".pop_mode = .{ .always_pop = true }"), WSE3, 10)


RANGE = f".{{ {filter_('range')} }}"


@pytest.mark.parametrize(
    ("in_layout", "on_pe", "line", "message"),
    [
        ([1, 1], [], 2, "color 1 is already configured on PE (0, 0)"),
        ([], [1, 1], 3, "color 1 is already configured, at"),
        ([1], [1], 3, "the layout configures color 1 too"),
        (range(7), [], 2, "a PE has 6 filters"),
        ([], range(7), 3, "a PE has 6 filters"),
        (range(3), range(3, 7), 3, "a PE has 6 filters"),
    ],
)
def test_what_a_pe_has_only_so_many_of(in_layout, on_pe, line, message):
    placed = "".join(f"@set_color_config(0, 0, @get_color({c}), {RANGE});" for c in in_layout)
    local = "".join(f"@set_local_color_config(@get_color({c}), {RANGE});" for c in on_pe)
    source = f"""layout {{ @set_rectangle(1, 1); @set_tile_code(0, 0);
    {placed} }}
    comptime {{ {local} }}"""
    with pytest.raises(InputError, match=rf"layout\.csl:{line}:.*{re.escape(message)}"):
        compile_files({"layout.csl": source})


@pytest.mark.parametrize("call", ["@set_color_config(0, 0,", "@set_local_color_config("])
def test_one_color_in_four_may_inject(call):
    def compile_with(*colors):
        calls = "".join(f"{call} @get_color({c}), .{{ {switches(INJECT)} }});" for c in colors)
        by_layout, local = ("", calls) if "local" in call else (calls, "")
        layout = f"layout {{ @set_rectangle(1, 1); @set_tile_code(0, 0); {by_layout} }}"
        compile_files({"layout.csl": f"{layout} comptime {{ {local} }}"})

    compile_with(3, 4)
    with at_line(1, "colors 4 and 7 both inject from output queue 1"):
        compile_with(4, 7)


# The middle PE opens once both its link, with 1s, and its ramp, with 2s, have wavelets waiting.
MERGING = """layout {{
  @set_rectangle(3, 1);
  for (@range(u16, 3)) |x| @set_tile_code(x, 0, "pe.csl", .{{ .x = x }});
  const red = @get_color(9);
  @set_color_config(0, 0, red, .{{ .routes = .{{ .rx = RAMP, .tx = EAST }} }});
  @set_color_config(1, 0, red, .{{
    .routes = .{{ .rx = WEST, .tx = EAST }},
    .switches = .{{ .ce_inject_mode = .{{ .{mode} = true }} }},
    .teardown = true,
  }});
  @set_color_config(2, 0, red, .{{ .routes = .{{ .rx = WEST, .tx = RAMP }} }});
  @export_name("main", fn() void);
}}"""
MERGER = """param x: u16;
const red = @get_color(9);
export var words = @constants([24]u32, x + 1);
fn main() void {
  const all = @get_dsd(mem1d_dsd, .{ .base_address = &words, .extent = 24 });
  if (x == 2) {
    @mov32(all, @get_dsd(fabin_dsd, .{ .fabric_color = red, .extent = 24 }));
  } else {
    const output = .{ .fabric_color = red, .output_queue = @get_output_queue(2), .extent = 12 };
    @mov32(@get_dsd(fabout_dsd, output), @set_dsd_length(all, 12), .{ .async = true });
    for (@range(u16, 20)) |_| _ = @get_config(@tile_register("PE_X"));
    if (x == 1) @import_module("<tile_config>").teardown.exit(red);
  }
  done();
}"""


@pytest.mark.parametrize(("mode", "first"), [("low_priority", 1), ("high_priority", 2)])
def test_injection_ranks_the_ramp_against_the_link(mode, first):
    program = compile_pe(MERGER, layout=MERGING.format(mode=mode)).program
    with Device(program, backend="tiled", lockstep=True) as device:
        device.launch("export.main")
        assert device.read("words", np.uint32)[0, 2].tolist() == [first] * 12 + [3 - first] * 12


@pytest.mark.parametrize(
    ("swapping", "axes", "wanted"),
    [
        ((4, 5), ".color_swap_x = true, .color_swap_y = true", [20, 10]),
        ((5,), ".color_swap_x = true, .color_swap_y = true", [10, 10]),
        ((4, 5), ".color_swap_y = true", [10, 20]),
    ],
    ids=["each other", "both hear one", "one axis"],
)
def test_colors_swap_on_the_ramp(swapping, axes, wanted):
    # SOUTH is an edge here, which a wavelet with somewhere else to go ignores.
    configs = "".join(
        f"@set_local_color_config(@get_color({each}), .{{ .routes = .{{"
        f".rx = RAMP, .tx = .{{ RAMP, SOUTH }}, {axes * (each in swapping)} }} }});"
        for each in (4, 5)
    )
    source = f"""export var got: [2]u32;
    comptime {{ {configs} }}
    fn main() void {{
      inline for ([2]u16{{ 4, 5 }}) |number, at| {{
        const port = .{{ .fabric_color = @get_color(number), .extent = 1 }};
        @mov32(@get_dsd(fabout_dsd, port), 10 * @as(u32, at + 1));
      }}
      inline for ([2]u16{{ 4, 5 }}) |number, at| {{
        const port = .{{ .fabric_color = @get_color(number), .extent = 1 }};
        @mov32(&got[at], @get_dsd(fabin_dsd, port));
      }}
      done();
    }}"""
    assert run(source, {"got": np.uint32}, backend="tiled")["got"].tolist() == wanted


def test_a_sparse_filter_with_no_limit_filters_nothing():
    source = """const red = @get_color(3);
    var got: [3]u32;
    comptime {
      @set_local_color_config(red, .{
        .routes = .{ .rx = RAMP, .tx = RAMP },
        .filter = .{ .kind = .{ .sparse_counter = true }, .count_data = true, .limit2 = 9 },
      });
      @initialize_queue(@get_input_queue(0), .{ .color = red });
    }"""
    body = """
      const output = @get_dsd(fabout_dsd, .{ .fabric_color = red, .extent = 1 });
      for (@range(u32, 3)) |each| @mov32(output, each);
      @mov32(
        @get_dsd(mem1d_dsd, .{ .base_address = &got, .extent = 3 }),
        @get_dsd(fabin_dsd, .{ .fabric_color = red, .extent = 3 })
      );
      @assert(got[1] == 1 and got[2] == 2);"""
    check(body, source)


def test_registers_as_the_manual_reaches_them():
    source = """var next: u16 = 1;
    comptime {
      @set_config(0x7e00, 42);
      @set_config(0x7e00, @get_config(0x7e00) + 2, .{ 0x7e00, 0x7e0f });
      @set_config_unchecked(0x7f20, 0x210);
      @comptime_assert(@get_config_unchecked(0x7f20) == 0x210);
    }"""
    body = """
      @assert(@get_config(0x7e00) == 44 and @get_config(0x7f20, .{ 0x7f20, 0x7f20 }) == 0x210);
      @set_config(0x7f20 + next, 7, .{ .{ 0x7e00, 0x7e0f }, .{ 0x7f20, 0x7f2f } });
      @assert(@get_config_unchecked(0x7f21) == 7);"""
    check(body, source)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("_ = @get_config(0x7e00, .{ 0x7e01, 0x7e0f });", "0x7e00 is outside"),
        ("@set_config(0x7e10, 0, .{ .{ 0x7e00, 0x7e0f }, .{ 0x7e11, 0x7e12 } });", "is outside"),
        ("@set_config(at, 0, .{ 0x7e0f, 0x7e00 });", "no addresses run from 0x7e0f to 0x7e00"),
        ("_ = @get_config(at, .{ 0x7e00 });", "expected a range of addresses"),
        ("_ = @get_config(at, 0x7e00);", "expected a range of addresses"),
        ("_ = @get_config(at, .{ .{ 1, 2 }, 3 });", "expected a range of addresses"),
        ("_ = @get_config(at, .{ at, 0x7e0f });", "comptime"),
        ("_ = @get_config_unchecked(at, .{ 1, 2 });", "takes 1 argument, not 2"),
        ("@set_config_unchecked(at, 0, .{ 1, 2 });", "takes 2 arguments, not 3"),
        ("_ = @get_config(0x100);", "the register 0x100, which the tile does not have"),
        ("_ = @get_config(0xfe40);", "counts bytes; in halfwords it is 0x7f20"),
        ("@set_config(at, 65536);", "u16"),
        ("_ = comptime @get_config(0x7e00);", "may only be used at run time or in a top-level"),
        ("_ = @get_filter_id(@get_color(1));", "color 1 has no filter"),
        ("@set_local_color_config(@get_color(1), .{ .routes = .{} });", "in a top-level comptime"),
        ("@set_color_config(0, 0, @get_color(1), .{ .routes = .{} });", "in a layout block"),
    ],
)
def test_what_a_function_may_not_do(statement, message):
    first_line = refusal(f"var at: u16;\nfn main() void {{ {statement} }}").splitlines()[0]
    assert "pe.csl:2:" in first_line
    assert message in first_line


@pytest.mark.parametrize(
    "register", [registers.ROUTES, registers.SWITCHES, registers.FILTER_MAX, registers.INPUT_QUEUE]
)
@pytest.mark.parametrize("statement", ["@set_config({}, 1);", "_ = @get_config({});"])
def test_the_compiler_reserves_some_registers_at_comptime(register, statement):
    message = refusal(f"comptime {{ {statement.format(register.address // 2)} }}")
    assert f"{register.name} is the compiler's at comptime" in message


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("@set_teardown_handler(f, red); @set_teardown_handler(f, red);", "already bound"),
        ("@set_teardown_handler(f, red); @bind_local_task(t, @get_local_task_id(29));", "ID 29"),
        ("@set_teardown_handler(takes, red);", "fn() void"),
        ("@set_teardown_handler(f, @get_color(32));", "color 32"),
    ],
)
def test_what_a_teardown_handler_may_not_be(statements, message):
    source = "const red = @get_color(1); fn f() void {} fn takes(x: u16) void {} task t() void {}"
    first_line = refusal(f"{source}\ncomptime {{ {statements} }}").splitlines()[0]
    assert "pe.csl:2:" in first_line
    assert message in first_line
