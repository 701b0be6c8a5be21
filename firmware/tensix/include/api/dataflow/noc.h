// The `Noc` object. `noc_traits_t` says how each kind of source or destination gives its address.
#pragma once

#include "api/dataflow/dataflow_api.h"

template <typename T>
struct noc_traits_t {
    static_assert(sizeof(T) == 0, "a Noc cannot read or write this type");
};

enum class NocOptions : uint32_t {
    DEFAULT = 0,
    TXN_ID = 1,
    POSTED = 2,
    CUSTOM_VC = 4,
    MCAST_INCL_SRC = 8,
    INLINE_L1 = 16,
    INLINE_REG = 32,
};

WAFERLAB_API constexpr NocOptions operator|(NocOptions a, NocOptions b) {
    return NocOptions{static_cast<uint32_t>(a) | static_cast<uint32_t>(b)};
}
WAFERLAB_API constexpr bool has_flag(NocOptions options, NocOptions flag) {
    return static_cast<uint32_t>(options) & static_cast<uint32_t>(flag);
}

// Neither has any effect here.
struct NocOptVals {
    uint32_t vc = NOC_UNICAST_WRITE_VC, trid = 0;
};

class Noc {
    template <typename T>
    using From = typename noc_traits_t<T>::src_args_type;
    template <typename T>
    using To = typename noc_traits_t<T>::dst_args_type;
    template <typename T>
    using ToMany = typename noc_traits_t<T>::dst_args_mcast_type;

    static constexpr NocOptions plain = NocOptions::DEFAULT;
    static constexpr uint32_t any_size = waferlab::transfers::any_size;

public:
    enum class AddressType { NOC, LOCAL_L1 };
    static constexpr uint32_t INVALID_TXN_ID = 0xFFFFFFFF;

    WAFERLAB_API Noc() : noc_(noc_index) {}
    WAFERLAB_API explicit Noc(uint8_t noc) : noc_(noc) {}

    WAFERLAB_API uint8_t get_noc_id() const { return noc_; }
    WAFERLAB_API bool is_local_bank(uint32_t x, uint32_t y) const {
        return x == my_x[0] && y == my_y[0];
    }
    WAFERLAB_API bool is_local_addr(uint64_t address) const {
        using namespace waferlab;
        return is_local_bank(target_field::x.of(address >> 32), target_field::y.of(address >> 32));
    }

    template <
        NocOptions = plain, uint32_t most = any_size, bool = true, typename Source, typename Sink>
    WAFERLAB_API void async_read(
        const Source& source, const Sink& destination, uint32_t bytes, const From<Source>& from,
        const To<Sink>& to, const NocOptVals& = {}) const {
        noc_async_read<most>(
            remote_source(source, from), local_destination(destination, to), bytes, noc_);
    }

    template <
        NocOptions options = plain, uint32_t most = any_size, bool = true, typename Source,
        typename Sink>
    WAFERLAB_API void async_write(
        const Source& source, const Sink& destination, uint32_t bytes, const From<Source>& from,
        const To<Sink>& to, const NocOptVals& = {}) const {
        waferlab::transfers::write<most>(
            local_source(source, from), remote_destination(destination, to), bytes, flags(options));
    }

    template <
        NocOptions options = plain, uint32_t most = any_size, bool = true, typename Source,
        typename Sink>
    WAFERLAB_API void async_write_multicast(
        const Source& source, const Sink& destination, uint32_t bytes, uint32_t receivers,
        const From<Source>& from, const ToMany<Sink>& to, bool = false) const {
        using namespace waferlab;
        const uint64_t rectangle =
            noc_traits_t<Sink>::template dst_addr_mcast<AddressType::NOC>(destination, *this, to);
        const uint32_t kind = has_flag(options, NocOptions::MCAST_INCL_SRC) ? transfers::loopback
                                                                            : transfers::multicast;
        transfers::write<most>(
            local_source(source, from), rectangle, bytes, flags(options) | kind, receivers);
    }

    template <NocOptions options = plain, typename Sink>
    WAFERLAB_API void inline_dw_write(
        const Sink& destination, uint32_t value, const To<Sink>& to, uint8_t byte_enables = 0xF,
        const NocOptVals& = {}) const {
        waferlab::require_whole_word(byte_enables);
        waferlab::transfers::put(value, remote_destination(destination, to), flags(options));
    }

    // With a `most` that fits one packet, the length is part of the state.
    template <NocOptions = plain, uint32_t = any_size, typename Source>
    WAFERLAB_API void set_async_read_state(
        const Source& source, uint32_t bytes, const From<Source>& from,
        const NocOptVals& = {}) const {
        noc_async_read_one_packet_set_state(remote_source(source, from), bytes, 0, noc_);
    }

    template <NocOptions = plain, uint32_t most = any_size, typename Source, typename Sink>
    WAFERLAB_API void async_read_with_state(
        const Source& source, const Sink& destination, uint32_t bytes, const From<Source>& from,
        const To<Sink>& to, const NocOptVals& = {}) const {
        const auto& state = waferlab::transfers::read_state[noc_ & 1];
        noc_async_read<most>(
            state.at(remote_source(source, from)), local_destination(destination, to),
            most < any_size ? state.value : bytes, noc_);
    }

    template <NocOptions = plain, uint32_t = any_size, typename Sink>
    WAFERLAB_API void set_async_write_state(
        const Sink& destination, uint32_t bytes, const To<Sink>& to, const NocOptVals& = {}) const {
        noc_async_write_one_packet_set_state(remote_destination(destination, to), bytes, noc_);
    }

    template <NocOptions options = plain, uint32_t most = any_size, typename Source, typename Sink>
    WAFERLAB_API void async_write_with_state(
        const Source& source, const Sink& destination, uint32_t bytes, const From<Source>& from,
        const To<Sink>& to, const NocOptVals& = {}) const {
        const auto& state = waferlab::transfers::write_state[noc_ & 1];
        waferlab::transfers::write<most>(
            local_source(source, from), state.at(remote_destination(destination, to)),
            most < any_size ? state.value : bytes, flags(options));
    }

    // Clear some L1, by reading this worker's zeros into it.
    template <typename Sink>
    WAFERLAB_API void async_write_zeros(
        const Sink& destination, uint32_t bytes, const To<Sink>& to = {}) const {
        const uint32_t start = local_destination(destination, to);
        for (uint32_t done = 0; done < bytes; done += MEM_ZEROS_SIZE) {
            const uint32_t length = bytes - done < MEM_ZEROS_SIZE ? bytes - done : MEM_ZEROS_SIZE;
            noc_async_read_one_packet(get_noc_addr(MEM_ZEROS_BASE), start + done, length, noc_);
        }
    }

    // Clear some DRAM, from a packet's worth of L1 that is already clear.
    template <typename Sink, typename Source>
    WAFERLAB_API void async_write_zeros(
        const Sink& destination, uint32_t bytes, const To<Sink>& to, const Source& zeros) const {
        const uint64_t start = remote_destination(destination, to);
        for (uint32_t done = 0; done < bytes; done += NOC_MAX_BURST_SIZE) {
            const uint32_t length =
                bytes - done < NOC_MAX_BURST_SIZE ? bytes - done : NOC_MAX_BURST_SIZE;
            noc_async_write_one_packet(local_source(zeros, {}), start + done, length, noc_);
        }
    }

    template <NocOptions = plain>
    WAFERLAB_API void async_read_barrier(const NocOptVals& = {}) const {
        noc_async_read_barrier(noc_);
    }
    template <NocOptions = plain>
    WAFERLAB_API void async_write_barrier(const NocOptVals& = {}) const {
        noc_async_write_barrier(noc_);
    }
    template <NocOptions = plain>
    WAFERLAB_API void async_writes_flushed(const NocOptVals& = {}) const {
        noc_async_writes_flushed(noc_);
    }
    WAFERLAB_API void async_atomic_barrier() const { noc_async_atomic_barrier(noc_); }
    WAFERLAB_API void async_full_barrier() const { noc_async_full_barrier(noc_); }
    WAFERLAB_API void write_zeros_l1_barrier() const { noc_async_read_barrier(noc_); }
    WAFERLAB_API void write_zeros_dram_barrier() const { noc_async_write_barrier(noc_); }
    WAFERLAB_API bool is_read_trid_flushed(uint32_t) const {
        return ncrisc_noc_reads_flushed(noc_);
    }

private:
    WAFERLAB_API uint32_t flags(NocOptions options) const {
        return waferlab::transfers::on(noc_, has_flag(options, NocOptions::POSTED));
    }
    template <typename Source>
    WAFERLAB_API uint32_t local_source(const Source& source, const From<Source>& from) const {
        return noc_traits_t<Source>::template src_addr<AddressType::LOCAL_L1>(source, *this, from);
    }
    template <typename Source>
    WAFERLAB_API uint64_t remote_source(const Source& source, const From<Source>& from) const {
        return noc_traits_t<Source>::template src_addr<AddressType::NOC>(source, *this, from);
    }
    template <typename Sink>
    WAFERLAB_API uint32_t local_destination(const Sink& destination, const To<Sink>& to) const {
        return noc_traits_t<Sink>::template dst_addr<AddressType::LOCAL_L1>(destination, *this, to);
    }
    template <typename Sink>
    WAFERLAB_API uint64_t remote_destination(const Sink& destination, const To<Sink>& to) const {
        return noc_traits_t<Sink>::template dst_addr<AddressType::NOC>(destination, *this, to);
    }

    uint8_t noc_;
};

struct DataflowBufferArgs {
    uint32_t offset_bytes{};
};

namespace waferlab {

// The traits of something in this worker's L1. `Sides` gives its `source` and its `destination`.
template <typename Sides>
struct LocalEndpoint {
    using src_args_type = DataflowBufferArgs;
    using dst_args_type = DataflowBufferArgs;
    struct dst_args_mcast_type {
        uint32_t noc_x_start{}, noc_y_start{}, noc_x_end{}, noc_y_end{}, offset_bytes{};
    };

    template <Noc::AddressType type>
    WAFERLAB_API static uint32_t src_addr(
        const auto& local, const Noc&, const src_args_type& from) {
        static_assert(type == Noc::AddressType::LOCAL_L1, "the source of a read must be remote");
        return Sides::source(local) + from.offset_bytes;
    }
    template <Noc::AddressType type>
    WAFERLAB_API static uint32_t dst_addr(const auto& local, const Noc&, const dst_args_type& to) {
        static_assert(
            type == Noc::AddressType::LOCAL_L1, "the destination of a write must be remote");
        return Sides::destination(local) + to.offset_bytes;
    }
    // The same address on other workers.
    template <Noc::AddressType>
    WAFERLAB_API static uint64_t dst_addr_mcast(
        const auto& local, const Noc&, const dst_args_mcast_type& to) {
        const uint32_t address = Sides::destination(local) + to.offset_bytes;
        return get_noc_multicast_addr(
            to.noc_x_start, to.noc_y_start, to.noc_x_end, to.noc_y_end, address);
    }
};

}  // namespace waferlab

#include "api/dataflow/endpoints.h"
