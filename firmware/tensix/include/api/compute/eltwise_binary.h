// Sums, differences and products of two tiles, element by element, on the matrix unit.
#pragma once

#include "api/compute/common.h"
#include "waferlab/compute/matrix_unit.h"
#include "waferlab/compute/operations.h"

namespace waferlab::compute::api {

template <bool full_init, EltwiseBinaryType = ELWADD>
WAFERLAB_API void binary_tiles_init(uint32_t, uint32_t, bool acc_to_dest = false, Line = 0) {
    sums_accumulate = acc_to_dest;
}

template <EltwiseBinaryType type, EltwiseBinaryReuseDestType reuse_dest, bool = DST_ACCUM_MODE>
WAFERLAB_API void binary_reuse_dest_tiles(uint32_t icb, uint32_t itile, uint32_t idst) {
    static_assert(reuse_dest != EltwiseBinaryReuseDestType::NONE,
                  "reuse_dest must be DEST_TO_SRCA or DEST_TO_SRCB");
    constexpr bool dst_is_first = reuse_dest == EltwiseBinaryReuseDestType::DEST_TO_SRCA;
    move(dst_is_first ? Src::A : Src::B, idst);
    unpack_floats(dst_is_first ? Src::B : Src::A, {icb, itile});
    math(op_of<type>(), idst, {});
}
WAFERLAB_EMPTY(binary_reuse_dest_init)

// `name##_tiles_init` is the older name of `name##_init`.
#define WAFERLAB_ELEMENTWISE(name, type)                                                           \
    WAFERLAB_API void name##_init(uint32_t, uint32_t, bool acc_to_dest = false, Line = 0) {        \
        sums_accumulate = acc_to_dest && type != ELWMUL;                                           \
    }                                                                                              \
    WAFERLAB_API void name##_tiles_init(uint32_t a = 0, uint32_t b = 0,                            \
                                        bool acc_to_dest = false) {                                \
        name##_init(a, b, acc_to_dest);                                                            \
    }                                                                                              \
    template <bool = DST_ACCUM_MODE>                                                               \
    WAFERLAB_API void name##_tiles(uint32_t icb0, uint32_t icb1, uint32_t itile0, uint32_t itile1, \
                                   uint32_t idst) {                                                \
        elementwise(op_of<type>(), {icb0, itile0}, {icb1, itile1}, idst, Shape::Whole,             \
                    sums_accumulate);                                                              \
    }                                                                                              \
    template <bool = DST_ACCUM_MODE>                                                               \
    WAFERLAB_API void name##_block(uint32_t icb0, uint32_t icb1, uint32_t itile0, uint32_t itile1, \
                                   uint32_t idst, uint32_t tiles) {                                \
        for (uint32_t n = 0; n < tiles; ++n) {                                                     \
            name##_tiles(icb0, icb1, itile0 + n, itile1 + n, idst + n);                            \
        }                                                                                          \
    }                                                                                              \
    template <EltwiseBinaryReuseDestType reuse_dest, bool = DST_ACCUM_MODE>                        \
    WAFERLAB_API void name##_reuse_dest_tiles(uint32_t icb, uint32_t itile, uint32_t idst) {       \
        binary_reuse_dest_tiles<type, reuse_dest>(icb, itile, idst);                               \
    }                                                                                              \
    WAFERLAB_EMPTY(name##_reuse_dest_init)

WAFERLAB_ELEMENTWISE(add, ELWADD)
WAFERLAB_ELEMENTWISE(sub, ELWSUB)
WAFERLAB_ELEMENTWISE(mul, ELWMUL)

// Older names.
WAFERLAB_EMPTY(binary_op_init_common)
WAFERLAB_EMPTY(binary_dest_reuse_tiles_init)

template <EltwiseBinaryType type, EltwiseBinaryReuseDestType reuse_dest>
WAFERLAB_API void binary_dest_reuse_tiles(uint32_t icb, uint32_t itile, uint32_t idst) {
    binary_reuse_dest_tiles<type, reuse_dest>(icb, itile, idst);
}

}  // namespace waferlab::compute::api
