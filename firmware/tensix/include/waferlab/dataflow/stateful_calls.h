// Transfers that reuse an earlier call's target, and those with transaction ids.
//
// Ids are not counted apart, so the barrier for one waits for all.
#pragma once

#include "waferlab/dataflow/transfer_calls.h"

// Silicon's initiators, which some calls name.
inline constexpr uint32_t write_cmd_buf = 0, read_cmd_buf = 1, write_reg_cmd_buf = 2;
inline constexpr uint32_t write_at_cmd_buf = 3;

template <bool = false>
WAFERLAB_API void noc_async_read_one_packet_set_state(
    uint64_t from, uint32_t bytes, uint32_t = 0, uint8_t noc = noc_index) {
    waferlab::transfers::read_state[noc & 1] = {from, bytes};
}

WAFERLAB_API void noc_async_read_set_state(uint64_t from, uint8_t noc = noc_index) {
    waferlab::transfers::read_state[noc & 1].remote = from;
}

template <bool = true, bool = false>
WAFERLAB_API void noc_async_read_one_packet_with_state(
    uint32_t from, uint32_t to, uint32_t = 0, uint8_t noc = noc_index) {
    const auto& state = waferlab::transfers::read_state[noc & 1];
    noc_async_read_one_packet(state.at(from), to, state.value, noc);
}

template <bool = true, bool = false>
WAFERLAB_API void noc_async_read_with_state(
    uint32_t from, uint32_t to, uint32_t bytes, uint8_t noc = noc_index) {
    noc_async_read(waferlab::transfers::read_state[noc & 1].at(from), to, bytes, noc);
}

// The hardware counts each read itself.
WAFERLAB_API void noc_async_read_inc_num_issued(uint32_t, uint8_t = noc_index) {}

template <bool = false>
WAFERLAB_API void noc_async_write_one_packet_set_state(
    uint64_t to, uint32_t bytes, uint8_t noc = noc_index, uint8_t = 0) {
    waferlab::transfers::write_state[noc & 1] = {to, bytes};
}

template <bool = false>
WAFERLAB_API void noc_async_write_set_state(uint64_t to, uint8_t noc = noc_index, uint8_t = 0) {
    waferlab::transfers::write_state[noc & 1].remote = to;
}

template <bool posted = false>
WAFERLAB_API void noc_async_write_one_packet_with_state(
    uint32_t from, uint32_t to, uint8_t noc = noc_index) {
    const auto& state = waferlab::transfers::write_state[noc & 1];
    noc_async_write_one_packet<true, posted>(from, state.at(to), state.value, noc);
}

template <bool posted = false, bool = true, bool = false>
WAFERLAB_API void noc_async_write_with_state(
    uint32_t from, uint32_t to, uint32_t bytes, uint8_t noc = noc_index) {
    using namespace waferlab;
    transfers::write(
        from, transfers::write_state[noc & 1].at(to), bytes, transfers::on(noc, posted));
}

template <bool = false, bool sets_value = false>
WAFERLAB_API void noc_inline_dw_write_set_state(
    uint64_t to, uint32_t value = 0, uint8_t byte_enables = 0xF, uint8_t = 0,
    uint8_t noc = noc_index, uint8_t = 0) {
    auto& state = waferlab::transfers::put_state[noc & 1];
    waferlab::require_whole_word(byte_enables);
    state.remote = to;
    if constexpr (sets_value) state.value = value;
}

template <
    bool new_address = false, bool = true, bool posted = false, bool new_target = false,
    bool new_value = false, InlineWriteDst = InlineWriteDst::DEFAULT>
WAFERLAB_API void noc_inline_dw_write_with_state(
    uint32_t value, uint32_t address = 0, uint8_t = 0, uint8_t noc = noc_index) {
    auto& state = waferlab::transfers::put_state[noc & 1];
    if constexpr (new_address) state.remote = state.at(address);
    if constexpr (new_target) state.remote = waferlab::noc_address(address, state.remote);
    if constexpr (new_value) state.value = value;
    waferlab::transfers::put(state.value, state.remote, waferlab::transfers::on(noc, posted));
}

WAFERLAB_API void noc_async_read_set_trid(uint32_t = 0, uint8_t = noc_index) {}
WAFERLAB_API void noc_async_write_set_trid(uint32_t = 0, uint8_t = noc_index) {}
WAFERLAB_API void reset_noc_trid_barrier_counter(uint32_t = 0, uint32_t = noc_index) {}
#define NOC_CLEAR_OUTSTANDING_REQ_MASK 0xFFFF

template <bool = false, bool = false>
WAFERLAB_API void noc_async_read_one_packet_with_state_with_trid(
    uint32_t base, uint32_t offset, uint32_t to, uint32_t = 0, uint8_t noc = noc_index) {
    noc_async_read_one_packet_with_state(base + offset, to, 0, noc);
}

template <bool = true, bool posted = false>
WAFERLAB_API void noc_async_write_one_packet_with_trid(
    uint32_t from, uint64_t to, uint32_t bytes, uint32_t, uint8_t = 0, uint8_t noc = noc_index,
    uint8_t = 0) {
    noc_async_write_one_packet<true, posted>(from, to, bytes, noc);
}

template <bool = false>
WAFERLAB_API void noc_async_write_one_packet_with_trid_set_state(
    uint64_t to, uint8_t = 0, uint8_t noc = noc_index, uint8_t = 0) {
    noc_async_write_set_state(to, noc);
}

template <bool = true, bool posted = false>
WAFERLAB_API void noc_async_write_one_packet_with_trid_with_state(
    uint32_t from, uint32_t to, uint32_t bytes, uint32_t, uint8_t = 0, uint8_t noc = noc_index) {
    noc_async_write_with_state<posted>(from, to, bytes, noc);
}

WAFERLAB_API void noc_async_read_barrier_with_trid(uint32_t, uint8_t noc = noc_index) {
    noc_async_read_barrier(noc);
}
WAFERLAB_API void noc_async_write_barrier_with_trid(uint32_t, uint8_t noc = noc_index) {
    noc_async_write_barrier(noc);
}
WAFERLAB_API void noc_async_write_flushed_with_trid(uint32_t, uint8_t noc = noc_index) {
    noc_async_writes_flushed(noc);
}

// Whether a barrier would go on at once.
WAFERLAB_API bool ncrisc_noc_reads_flushed(uint32_t noc) {
    using namespace waferlab;
    return instruction::noc_done(transfers::pending<Pending::Reads>(noc));
}
WAFERLAB_API bool ncrisc_noc_nonposted_writes_sent(uint32_t noc) {
    using namespace waferlab;
    return instruction::noc_done(transfers::pending<Pending::Unsent>(noc));
}
WAFERLAB_API bool ncrisc_noc_nonposted_writes_flushed(uint32_t noc) {
    using namespace waferlab;
    return instruction::noc_done(transfers::pending<Pending::Unsent, Pending::Acks>(noc));
}
WAFERLAB_API bool ncrisc_noc_read_with_transaction_id_flushed(uint32_t noc, uint32_t) {
    return ncrisc_noc_reads_flushed(noc);
}
WAFERLAB_API bool ncrisc_noc_nonposted_write_with_transaction_id_sent(uint32_t noc, uint32_t) {
    return ncrisc_noc_nonposted_writes_sent(noc);
}
WAFERLAB_API bool ncrisc_noc_nonposted_write_with_transaction_id_flushed(uint32_t noc, uint32_t) {
    return ncrisc_noc_nonposted_writes_flushed(noc);
}
