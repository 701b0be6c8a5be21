#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

// Each gives 1 or 0, in the format of its operand.
#define WAFERLAB_COMPARISON(name, sign)                                                      \
    WAFERLAB_VECTOR(unary_##name##_tile, (Float x, Scalar<Float> y), truth(x sign y))        \
    WAFERLAB_VECTOR(unary_##name##_tile_int32, (Int n, Scalar<Int> m), truth<Int>(n sign m)) \
    WAFERLAB_VECTOR(name##z_tile, (Float x), truth(x sign 0))                                \
    WAFERLAB_VECTOR(name##z_tile_int32, (Int n), truth<Int>(n sign 0))

WAFERLAB_COMPARISON(eq, ==)
WAFERLAB_COMPARISON(ne, !=)
WAFERLAB_COMPARISON(lt, <)
WAFERLAB_COMPARISON(le, <=)
WAFERLAB_COMPARISON(gt, >)
WAFERLAB_COMPARISON(ge, >=)

WAFERLAB_VECTOR(eqz_tile_uint16, (Uint16 n), truth<Uint16>(n == 0))
WAFERLAB_VECTOR(eqz_tile_uint32, (Uint n), truth<Uint>(n == 0))
WAFERLAB_VECTOR(nez_tile_uint16, (Uint16 n), truth<Uint16>(n != 0))
WAFERLAB_VECTOR(nez_tile_uint32, (Uint n), truth<Uint>(n != 0))

}  // namespace waferlab::vector::api
