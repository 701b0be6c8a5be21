// Element-wise operations whose second operand is a row, a column or one element of its tile.
#pragma once

#include "api/compute/common.h"
#include "waferlab/compute/copying.h"
#include "waferlab/compute/operations.h"

namespace waferlab::compute {

// The matrix unit broadcasts only row 0. To unpack from further on brings another row there.
WAFERLAB_API uint32_t offset_of_row(uint32_t id, uint32_t row) {
    if constexpr (core == Core::Unpack) {
        require(row == 0 || !blocks.has(id), Fault::BadFormat, id);
        require(row < tile_side, Fault::Assertion);
    }
    const uint32_t face_rows = row < face_side ? row : row + face_side;
    return face_rows * (row_bytes(id) / 2);
}

}  // namespace waferlab::compute

namespace waferlab::compute::api {

template <BroadcastType type, bool = DST_ACCUM_MODE>
WAFERLAB_API void unary_bcast(uint32_t icb, uint32_t itile, uint32_t idst) {
    copy<shape_of(type)>({icb, itile}, idst);
}

template <EltwiseBinaryType op, BroadcastType type, bool = DST_ACCUM_MODE>
WAFERLAB_API void any_tiles_bcast(uint32_t icb0, uint32_t icb1, uint32_t itile0, uint32_t itile1,
                                  uint32_t idst, uint32_t row = 0) {
    const uint32_t offset = type == BroadcastType::ROW ? offset_of_row(icb1, row) : 0;
    elementwise(op_of<op>(), {icb0, itile0}, {icb1, itile1, offset}, idst, shape_of(type),
                broadcast_sums_accumulate);
}

#define WAFERLAB_BROADCAST_INIT(name)        \
    template <auto...>                       \
    WAFERLAB_API void name(const auto&...) { \
        broadcast_sums_accumulate = false;   \
    }

#define WAFERLAB_BROADCAST_CALL(op, type)                                           \
    (uint32_t icb0, uint32_t icb1, uint32_t itile0, uint32_t itile1, uint32_t idst, \
     uint32_t row = 0) {                                                            \
        any_tiles_bcast<op, type>(icb0, icb1, itile0, itile1, idst, row);           \
    }

// The second and the third init are older names.
#define WAFERLAB_BROADCAST(name, op, part, type)                                  \
    template <bool = DST_ACCUM_MODE>                                              \
    WAFERLAB_API void name##_tiles_bcast_##part WAFERLAB_BROADCAST_CALL(op, type) \
    WAFERLAB_BROADCAST_INIT(name##_bcast_##part##_init)                           \
    WAFERLAB_BROADCAST_INIT(name##_bcast_##part##_init_short)                     \
    WAFERLAB_BROADCAST_INIT(name##_tiles_bcast_##part##_init_short)

#define WAFERLAB_BROADCASTS(name, op)                                      \
    template <BroadcastType type, bool = DST_ACCUM_MODE>                   \
    WAFERLAB_API void name##_tiles_bcast WAFERLAB_BROADCAST_CALL(op, type) \
    WAFERLAB_BROADCAST(name, op, rows, BroadcastType::ROW)                 \
    WAFERLAB_BROADCAST(name, op, cols, BroadcastType::COL)                 \
    WAFERLAB_BROADCAST(name, op, scalar, BroadcastType::SCALAR)

WAFERLAB_BROADCASTS(add, ELWADD)
WAFERLAB_BROADCASTS(sub, ELWSUB)
WAFERLAB_BROADCASTS(mul, ELWMUL)

WAFERLAB_BROADCAST_INIT(bcast_init)
WAFERLAB_EMPTY(unary_bcast_init)
WAFERLAB_EMPTY(unary_bcast_uninit)

// Older names.
WAFERLAB_BROADCAST_INIT(init_bcast)
WAFERLAB_EMPTY(reconfigure_unary_bcast)

}  // namespace waferlab::compute::api
