"""Each register's words are compared with those that `Program` would load."""

import numpy as np
import pytest

from tests.firmware.csl.support import check, refusal, run
from waferlab.cosim import Faulted
from waferlab.firmware.wse import registers, settings
from waferlab.firmware.wse.arch import WSE2, WSE3

W, E, S, N, R = (1 << at for at in range(5))
PRELUDE = """
const config = @import_module("<tile_config>");
const routes = config.color_config;
const switches = config.switch_config;
const filters = config.filters;
const io = routes.fabric_io;
const red = @get_color(17);
const iq = @get_input_queue(2);
const oq = @get_output_queue(3);
export var also_red = red;
var word: u32 = 0;
const one = @get_dsd(mem1d_dsd, .{ .base_address = &word, .extent = 1 });
const input = @get_dsd(fabin_dsd, .{ .input_queue = iq, .extent = 1 });
const output = @get_dsd(fabout_dsd, .{ .output_queue = oq, .extent = 1 });
fn loop_back() void {
  routes.reset_routes(red, .{ .rx = RAMP, .tx = RAMP });
  config.input_queue_config.encode_input_queue(@as(i16, 2), @get_int(red), true);
  config.output_queue_config.encode_output_queue(3, @as(i16, 17));
}
"""
both = pytest.mark.parametrize("arch", [WSE2, WSE3], ids=lambda arch: arch.name)


def words_after_each(arch, names, statements):
    reads = "".join(
        f'seen[at, {place}] = @get_config(@tile_register("{name}") + 17);'
        for place, name in enumerate(names)
    )
    body = "".join(f"{each}; note({at});" for at, each in enumerate(statements))
    source = f"""{PRELUDE} export var seen: [{len(statements)}, {len(names)}]u16;
        fn note(at: u16) void {{ {reads} }}
        fn main() void {{ {body} done(); }}"""
    return run(source, {"seen": np.uint16}, arch=arch)["seen"].reshape(-1, len(names)).tolist()


@both
def test_routes(arch):
    steps = {
        "switches.set_pop_mode(red, switches.pop_mode.ALWAYS_POP)": {"pop": 1},
        "routes.reset_routes(red, .{ .rx = WEST, .tx = [2]direction{ RAMP, EAST } })": {
            "rx": W,
            "tx": R | E,
        },
        "routes.set_io_direction(also_red, io.TX_NORTH)": {"tx": R | E | N},
        "routes.clear_io_direction(routes.get_color_config_addr(red), io.RX_WEST)": {"rx": 0},
        "routes.toggle_io_direction(red, io.RX_SOUTH)": {"rx": S},
        "routes.toggle_io_direction(red, io.TX_EAST)": {"tx": R | N},
        "routes.reset_routes(also_red, .{ .rx = .{RAMP}, .tx = .{} })": {"rx": R, "tx": 0},
        "switches.set_pop_mode(switches.get_switch_config_addr(also_red, switches.pop_mode),"
        "switches.pop_mode.POP_ON_ADVANCE)": {"pop": 2},
    }
    both_ways = R if arch is WSE2 else 0  # on wse3 a new receive direction replaces the old
    steps["routes.set_io_direction(red, io.RX_EAST)"] = {"rx": both_ways | E}
    steps["routes.toggle_io_direction(red, io.RX_EAST)"] = {"rx": both_ways}
    state, wanted = {}, []
    for change in steps.values():
        state |= change
        wanted.append([settings.route_words(arch, state)[registers.ROUTES]])
    assert words_after_each(arch, ["ROUTES"], steps) == wanted


@both
def test_switches(arch):
    steps = {"switches.set_rx_switch_pos1(red, RAMP)": {"rx1": R}}
    if arch is WSE3:
        steps["switches.set_rxtx_switch_pos2(red, EAST, SOUTH)"] = {"rx2": E, "tx2": S}
        steps["switches.set_rxtx_switch_pos3(red, WEST, RAMP)"] = {"rx3": W, "tx3": R}
    steps |= {
        "switches.set_tx_switch_pos2(also_red, NORTH)": {"rx2": 0, "tx2": N},
        "switches.set_ring_mode(red, switches.ring_mode.RING_MODE)": {"ring": 1},
        "switches.set_current_switch_position(red, 2)": {"position": 2},
        "switches.clear_current_position("
        "switches.get_switch_config_addr(red, switches.switch_status))": {"position": 0},
        "switches.set_invalid_for_all_switch_positions(red)": dict.fromkeys(
            settings.SWITCH_SIDES, 0
        ),
        "switches.set_rx_switch_pos3(switches.get_color_config_addr(red), SOUTH)": {"rx3": S},
        "switches.set_ring_mode(red, switches.ring_mode.NO_RING_MODE)": {"ring": 0},
    }
    state, wanted = {}, []
    for change in steps.values():
        state |= change
        wanted.append(list(settings.switch_words(arch, state).values()))
    names = [register.name for register in settings.switch_words(arch, {})]
    assert words_after_each(arch, names, steps) == wanted


@both
def test_queues_and_teardown(arch):
    body = """
        const status = config.input_queue_status;
        loop_back();
        @assert(status.all_empty(status.get()));
        @mov32(output, 7);
        while (status.is_empty(status.get(), iq)) {}
        @assert(status.get().empty == 0xFB and !status.none_empty(status.get()));
        @mov32(one, input);
        @assert(word == 7);

        if (@is_arch("wse3")) {
          @queue_flush(oq);
          while (!config.queue_flush.is_flushed(config.queue_flush.oq_status(), oq)) {}
          config.queue_flush.exit(oq);
          @assert(config.queue_flush.oq_status() == 0);
        }

        const control = @import_module("<control>");
        const orders = @get_dsd(fabout_dsd, .{ .output_queue = oq, .extent = 1, .control = true });
        @mov32(orders, control.encode_single_payload(control.opcode.TEARDOWN, true, {}, 0));
        while (!config.teardown.is_pending(config.teardown.get_pending(), red)) {}
        @assert(config.teardown.get_pending() == 0);
        @mov32(output, 8);
        for (@range(u16, 5)) |_| @assert(status.all_empty(status.get()));
        config.teardown.exit(red);
        @mov32(one, input);
        @assert(word == 8 and @get_int(config.teardown.get_task_id()) == 29);"""
    check(body, PRELUDE, arch=arch)


@both
@pytest.mark.parametrize(
    "change",
    [
        "routes.reset_routes(red, .{ .rx = WEST, .tx = EAST })",
        "routes.toggle_io_direction(red, io.RX_RAMP)",
        "switches.set_current_switch_position(red, 1)",
    ],
)
def test_what_was_just_sent_leaves_by_the_old_route(arch, change):
    body = f"""
        loop_back();
        switches.set_tx_switch_pos1(red, EAST);
        @mov32(output, 7);
        {change};
        @mov32(one, input);
        @assert(word == 7);"""
    check(body, PRELUDE, arch=arch, backend="tiled")


FILTERED = f"""{PRELUDE} comptime {{
  const filter = .{{ .kind = .{{ .counter = true }}, .count_data = true }};
  @set_local_color_config(red, .{{ .routes = .{{}}, .filter = filter }});
}}"""


def test_filters():
    body = """
        const id = @get_filter_id(red);
        loop_back();
        filters.set_active_limit(id, 4);
        filters.set_max_counter(id, 1);
        filters.set_counter(id, 3);
        @assert(filters.get_state(id) == filters.counter_filter_state.DROP);
        @assert(filters.get_pass_count(id) == 4 and filters.get_drop_count(id) == 6);
        for (@range(u32, 3)) |number| @mov32(output, number);
        @mov32(one, input);
        @assert(word == 2 and filters.get_state(id) == filters.counter_filter_state.PASS);
        filters.set_pass_count(id, 2);
        filters.set_drop_count(id, 4);
        for (@range(u32, 3, 9, 1)) |number| @mov32(output, number);
        for ([2]u32{ 5, 8 }) |kept| { @mov32(one, input); @assert(word == kept); }
        @assert(filters.num_filters == 6);"""
    check(body, FILTERED, arch=WSE3)


def test_a_filters_state_and_its_count_of_halves():
    body = """
        const State = filters.counter_filter_state;
        loop_back();
        filters.set_pass_count(0, 4);
        filters.set_drop_count(0, 6);
        filters.set_counter_and_state(0, 2, State.DROP);
        filters.set_pass_count(0, 6);
        @assert(filters.get_state(0) == State.DROP and filters.get_counter_value(0) == 2);
        for (@range(u32, 3)) |number| @mov32(output, number);
        @mov32(one, input);
        @assert(word == 2 and filters.get_state(0) == State.PASS);
        @assert(filters.get_counter_value(0) == 2);
        filters.set_state(0, State.DROP);
        filters.set_counter_value(0, 4);
        for (@range(u32, 10, 12, 1)) |number| @mov32(output, number);
        @mov32(one, input);
        @assert(word == 11);"""
    check(body, FILTERED, arch=WSE3)


def test_a_filter_cannot_pass_half_a_wavelet():
    with pytest.raises(Faulted, match="<tile_config/filters>"):
        check("filters.set_pass_count(0, 3);", FILTERED, arch=WSE3)


@both
def test_queues_fill_and_empty(arch):
    body = """
        const inputs = config.input_queue_status;
        const outputs = config.output_queue_status;
        const many = .{ .output_queue = oq, .extent = 40 };
        loop_back();
        @assert(outputs.all_empty(outputs.get()) and outputs.none_full(outputs.get()));
        @assert(inputs.none_full(inputs.get()) and inputs.get_raw() == 0x00FF);
        @mov32(@get_dsd(fabout_dsd, many), 5, .{ .async = true });
        while (!outputs.is_full(outputs.get(), oq) or !inputs.is_full(inputs.get(), iq)) {}
        @assert(inputs.get_raw() == 0x04FB and outputs.get().full == 8);
        @assert(!outputs.is_empty(outputs.get(), oq) and !outputs.all_full(outputs.get()));
        for (@range(u16, 40)) |_| @mov32(one, input);
        @assert(outputs.all_empty(outputs.get()) and !inputs.is_full(inputs.get(), iq));"""
    check(body, PRELUDE, arch=arch)


ORDERED = f"""{PRELUDE}
const priority = config.task_priority;
export var order: u32 = 0;
const ids = [3]local_task_id{{
  @get_local_task_id(10), @get_local_task_id(12), @get_local_task_id(20)
}};
fn ran(digit: u32) void {{ order = 10 * order + digit; if (order > 1000) done(); }}
task first() void {{ ran(1); }}
task second() void {{ ran(2); }}
task third() void {{ ran(3); }}
task data(digit: u32) void {{ ran(digit); }}
const channel = if (@is_arch("wse3")) iq else red;
comptime {{
  @bind_local_task(first, ids[0]);
  @bind_local_task(second, ids[1]);
  @bind_local_task(third, ids[2]);
  @bind_data_task(data, @get_data_task_id(channel));
  priority.set_task_priority(ids[1]);
}}"""


@both
@pytest.mark.parametrize(
    ("change", "first"),
    [
        ("", {2}),
        ("priority.update_task_priority(ids[2], priority.level.HIGH);", {2, 3}),
        ("priority.clear_task_priority(ids[1]); priority.set_task_priority(channel);", {4}),
    ],
)
def test_tasks_of_high_priority_go_first(arch, change, first):
    source = f"""{ORDERED} fn main() void {{
      {change} loop_back(); @mov32(output, 4);
      while (config.input_queue_status.all_empty(config.input_queue_status.get())) {{}}
      for (ids) |id| @activate(id);
    }}"""
    order = run(source, {"order": np.uint32}, arch=arch, backend="tiled")["order"].item()
    assert set(map(int, str(order)[: len(first)])) == first


@pytest.mark.parametrize(
    ("level", "outranks"), [("MEDIUM_LOW", False), ("MEDIUM_HIGH", True)], ids=["low", "high"]
)
def test_the_main_thread_against_a_medium_microthread(level, outranks):
    source = f"""{PRELUDE}
    const main_thread = config.main_thread_priority;
    var room: [400]u32;
    var words: [100]u32;
    export var live: u16;
    const fifo = @allocate_fifo(&room, .{{ .priority = .{{ .medium = true }} }});
    const source = @get_dsd(mem1d_dsd, .{{ .base_address = &word, .extent = 300, .stride = 0 }});
    comptime {{ main_thread.update_main_thread_priority(main_thread.level.{level}); }}
    fn main() void {{
      @mov32(fifo, source, .{{ .async = true, .ut_id = @get_ut_id(4) }});
      @mov32(@get_dsd(mem1d_dsd, .{{ .base_address = &words, .extent = 100 }}), 1);
      live = @get_config(@tile_register("THREADS_LIVE")) & 1 << 4;
      done();
    }}"""
    assert bool(run(source, {"live": np.uint16}, arch=WSE3, backend="tiled")["live"]) == outranks


@both
def test_a_mask_changes_the_task_of_a_relayed_control_wavelet(arch):
    body = """
        const relayed = .{ .output_queue = oq, .extent = 1, .control_transform = true };
        loop_back();
        config.control_transform.set_mask(0x42);
        for ([2]u32{ 0x80050007, 0x50007 }) |sent| {
          @mov32(@get_dsd(fabout_dsd, relayed), sent);
          @mov32(one, input);
          @assert(word == if (sent >> 31 == 1) 0x70007 else sent);
        }"""
    check(body, PRELUDE, arch=arch)


def test_a_program_of_sdk_1_0_reaches_registers_through_pointers():
    body = """
        const target = config.target;
        const route = @as(u16, target.addresses.COLOR_CONFIG) + 17 * target.word_size;
        @bitcast(*u16, route).* = 0x210;
        @assert(@get_config(routes.get_color_config_addr(red)) == 0x210);
        @assert(@as(u16, target.addresses.SWITCH_CONFIG) == 0xFE80 and target.tsc_size_words == 3);
        const count = @bitcast(*u16, @as(u16, config.addresses.TIMESTAMP_COUNTER));
        @assert(count.* == 0);
        @bitcast(*u16, @as(u16, config.addresses.PERF_COUNTER_CONTROL)).* = 7;
        while (count.* < 100) {}
        count.* = 0;
        @assert(count.* < 100);
        @comptime_assert(config.target_name == "wse2" and config.reg_type == u16);
        @assert(@get_int(config.addresses.ROUTES) * config.word_size == 0xFE40);"""
    check(body, PRELUDE, backend="tiled")


@pytest.mark.parametrize(
    ("arch", "call", "message"),
    [
        (WSE3, "routes.reset_routes(red, .{ .rx = .{ WEST, EAST }, .tx = RAMP })", "one receive"),
        (WSE3, "switches.set_rx_switch_pos1(@get_color(10), RAMP)", "color 10 has no switch"),
        (WSE3, "switches.set_rxtx_switch_pos3(0x7f2f, RAMP, EAST)", "color 15 has no switch"),
        (WSE2, "switches.set_rxtx_switch_pos1(red, WEST, EAST)", "needs wse3"),
        (WSE2, "config.task_priority.set_task_priority(iq)", "a priority is for"),
        (WSE3, "config.task_priority.set_task_priority(red)", "a priority is for"),
        (WSE3, "config.task_priority.set_task_priority(@get_control_task_id(40))", "priority is"),
        (WSE2, "filters.get_pass_count(0)", "need wse3"),
        (WSE2, "filters.set_state(0, filters.counter_filter_state.PASS)", "need wse3"),
        (WSE2, "filters.set_counter(6, 0)", "is outside"),
    ],
)
def test_what_the_manual_forbids(arch, call, message):
    lines = refusal(f"fn main() void {{ _ = {call}; }}{PRELUDE}", arch=arch).splitlines()
    assert message in lines[0]
    assert any("called from" in each and "pe.csl:1:" in each for each in lines)
