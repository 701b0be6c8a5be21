// Sums and maxima of a tile's rows, of its columns or of all of it. Each is combined with Dst.
#pragma once

#include "api/compute/common.h"
#include "waferlab/compute/matrix_unit.h"
#include "waferlab/compute/operations.h"

namespace waferlab::compute {

// A sum is a product with row 0 of the scaler tile: from the left, or transposed from the right.
template <Shape shape>
WAFERLAB_API void sum(Operand data, Operand scaler, uint32_t tile) {
    constexpr bool from_left = shape != Shape::Column;
    unpack_floats(from_left ? Src::A : Src::B, data);
    unpack_floats(from_left ? Src::B : Src::A, scaler);
    if constexpr (shape == Shape::Element) {
        math_on_scratch(Op::Matmul, {.shape = Shape::Row});
        move_scratch(Src::B);
        unpack_floats(Src::A, scaler);
    }
    math(Op::Matmul, tile, {.shape = shape, .transpose = shape != Shape::Row, .accumulate = true});
}

// Silicon scales a maximum by the scaler's exponent. MAX does not, so that must be zero.
WAFERLAB_API void require_unscaled(Operand scaler) {
    if constexpr (core == Core::Unpack) {
        const uint32_t address = source_address(scaler);
        const uint32_t exponent = blocks.has(scaler.id)  ? at<uint8_t>(address)
                                  : words.has(scaler.id) ? at(address) >> 23 & 0xFF
                                                         : at<uint16_t>(address) >> 7 & 0xFF;
        require(exponent == 127, Fault::Assertion);
    }
}

}  // namespace waferlab::compute

// Older kernels leave out the template's arguments, and have their host define these.
#if defined(REDUCE_OP) && defined(REDUCE_DIM)
#define WAFERLAB_REDUCTION \
    template <PoolType type = REDUCE_OP, ReduceDim dimension = REDUCE_DIM, bool = DST_ACCUM_MODE>
#else
#define WAFERLAB_REDUCTION template <PoolType type, ReduceDim dimension, bool = DST_ACCUM_MODE>
#endif

namespace waferlab::compute::api {

// An average is a sum whose scaler is 1/N, or 1/sqrt(N) for REDUCE_SCALAR, which applies it twice.
WAFERLAB_REDUCTION
WAFERLAB_API void reduce_tile(uint32_t icb, uint32_t scaler_cb, uint32_t itile,
                              uint32_t scaler_tile, uint32_t idst) {
    static_assert(type != PoolType::MIN, "reduce_tile has no MIN, as on silicon. Negate a MAX");
    if constexpr (type == PoolType::MAX) {
        unpack_floats(Src::A, {icb, itile});
        require_unscaled({scaler_cb, scaler_tile});
        math(Op::Max, idst, {.shape = shape_of(dimension), .accumulate = true});
    } else {
        sum<shape_of(dimension)>({icb, itile}, {scaler_cb, scaler_tile}, idst);
    }
}

WAFERLAB_REDUCTION
WAFERLAB_API void reduce_block(uint32_t icb, uint32_t scaler_cb, uint32_t itile,
                               uint32_t scaler_tile, uint32_t idst, uint32_t tiles) {
    for (uint32_t n = 0; n < tiles; ++n) {
        reduce_tile<type, dimension>(icb, scaler_cb, itile + n, scaler_tile, idst + n);
    }
}

WAFERLAB_EMPTY(reduce_init)
WAFERLAB_EMPTY(reduce_uninit)
WAFERLAB_LACKING(reduce_tile_math)

// Older names.
WAFERLAB_EMPTY(reduce_init_delta)
WAFERLAB_EMPTY(reduce_revert_delta)

}  // namespace waferlab::compute::api
