#pragma once

#include "api/compute/common.h"
#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(abs_tile, (Float x), abs(x))
WAFERLAB_VECTOR(abs_tile_int32, (Int n), abs(n))
WAFERLAB_VECTOR(sign_tile, (Float x), sign(x))
WAFERLAB_VECTOR(signbit_tile, (Float x), truth(Int(x) < 0))
WAFERLAB_VECTOR(signbit_tile_int32, (Int n), truth<Int>(n < 0))
WAFERLAB_VECTOR(square_tile, (Float x), x * x)
WAFERLAB_VECTOR(heaviside_tile, (Float x, Scalar<Float> at_zero),
                select(x == 0, at_zero, unless_nan(x, truth(x > 0))))

WAFERLAB_VECTOR(unary_max_tile, (Float x, Scalar<Float> y), max(x, y))
WAFERLAB_VECTOR(unary_min_tile, (Float x, Scalar<Float> y), min(x, y))
WAFERLAB_VECTOR(unary_max_int32_tile, (Int n, Scalar<Int> m), max(n, m))
WAFERLAB_VECTOR(unary_min_int32_tile, (Int n, Scalar<Int> m), min(n, m))
WAFERLAB_VECTOR(unary_max_uint32_tile, (Uint n, Scalar<Uint> m), max(n, m))
WAFERLAB_VECTOR(unary_min_uint32_tile, (Uint n, Scalar<Uint> m), min(n, m))

WAFERLAB_VECTOR(exp2_tile, (Float x), exp2(x))
WAFERLAB_VECTOR(expm1_tile, (Float x), expm1(x))
WAFERLAB_VECTOR(log_tile, (Float x), log(x))
WAFERLAB_VECTOR(silu_tile, (Float x), silu(x))
WAFERLAB_VECTOR(tanh_tile, (Float x), tanh(x))

template <auto mode = VectorMode::RC, auto...>
WAFERLAB_API void sigmoid_tile(uint32_t idst) {
    run(idst, Faces(mode).mask, [](Float x) { return sigmoid(x); }, idst);
}
WAFERLAB_EMPTY(sigmoid_tile_init)

// `scale` is 1/ln(base).
template <bool = false, bool base_is_two = false, auto...>
WAFERLAB_API void log_with_base_tile(uint32_t idst, uint32_t scale) {
    const auto formula = [](Float x, Scalar<Float> scale) {
        return base_is_two ? log2(x) : log(x) * scale;
    };
    in_place(formula, idst, scale);
}
WAFERLAB_EMPTY(log_with_base_tile_init)

// The exponent is an f32. Older kernels give a small integer, whose bits would be a subnormal.
template <auto...>
WAFERLAB_API void power_tile(uint32_t idst, uint32_t exponent) {
    if (exponent >> fraction_bits == 0) exponent = __builtin_bit_cast(uint32_t, float(exponent));
    in_place([](Float x, Scalar<Float> y) { return pow(x, y); }, idst, exponent);
}
WAFERLAB_EMPTY(power_tile_init)

// The product grows in the scratch tile, where it is not rounded to BF16.
template <auto...>
WAFERLAB_API void power_iterative_tile(uint32_t idst, uint32_t exponent) {
    run(scratch_tile, all_faces, [] { return Float(1); });
    while (exponent--) in_place([](Float power, Float x) { return power * x; }, scratch_tile, idst);
    run(idst, all_faces, [](Float power) { return power; }, scratch_tile);
}
WAFERLAB_EMPTY(power_iterative_tile_init)

WAFERLAB_ON_PACK_CORE(sigmoid_tile_pack)
WAFERLAB_ON_PACK_CORE(sigmoid_tile_init_pack)
WAFERLAB_ON_PACK_CORE(silu_tile_pack)
WAFERLAB_ON_PACK_CORE(silu_tile_init_pack)
WAFERLAB_ON_PACK_CORE(tanh_tile_pack)
WAFERLAB_ON_PACK_CORE(tanh_tile_init_pack)
WAFERLAB_VECTOR_LACKING(alt_complex_rotate90_tile)
WAFERLAB_VECTOR_LACKING(max_reduce_with_indices)
WAFERLAB_VECTOR_LACKING(sfpu_add_top_row)
WAFERLAB_VECTOR_LACKING(sfpu_reduce)
WAFERLAB_VECTOR_LACKING(tiled_prod_tile)

}  // namespace waferlab::vector::api
