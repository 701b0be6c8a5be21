// Transposes a tile of Dst where it is.
#pragma once

#include "api/compute/common.h"
#include "waferlab/compute/copying.h"

namespace waferlab::compute::api {

// SrcA has only 19 bits, so the lower halves of a wide tile make the trip on their own.
template <bool is_32bit = false, bool transpose_of_faces = true>
WAFERLAB_API void transpose_dest(uint32_t idst) {
    static_assert(transpose_of_faces, "transpose_dest transposes only whole tiles");
    constexpr bool wide = is_32bit || config::fp32_dst;
    constexpr MathFields transposed{.src = Src::A, .transpose = true, .wide = wide};
    if constexpr (wide) {
        vector::run(scratch_tile, vector::all_faces, [](vector::Uint x) { return x << 16; }, idst);
        move_scratch(Src::A);
        math_on_scratch(Op::Copy, transposed);
    }
    move(Src::A, idst, wide);
    math(Op::Copy, idst, transposed);
    if constexpr (wide) join_halves(idst);
}

WAFERLAB_EMPTY(transpose_dest_init)

// Older names.
template <bool is_32bit = false>
WAFERLAB_API void transpose_wh_dest(uint32_t idst) {
    transpose_dest<is_32bit>(idst);
}

WAFERLAB_EMPTY(transpose_wh_dest_init_short)

}  // namespace waferlab::compute::api
