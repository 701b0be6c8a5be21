#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(sin_tile, (Float x), sin(x))
WAFERLAB_VECTOR(cos_tile, (Float x), cos(x))
WAFERLAB_VECTOR(tan_tile, (Float x), tan(x))
WAFERLAB_VECTOR(asin_tile, (Float x), asin(x))
WAFERLAB_VECTOR(acos_tile, (Float x), acos(x))
WAFERLAB_VECTOR(atan_tile, (Float x), atan(x))
WAFERLAB_VECTOR(sinh_tile, (Float x), sinh(x))
WAFERLAB_VECTOR(cosh_tile, (Float x), cosh(x))
WAFERLAB_VECTOR(asinh_tile, (Float x), asinh(x))
WAFERLAB_VECTOR(acosh_tile, (Float x), acosh(x))
WAFERLAB_VECTOR(atanh_tile, (Float x), atanh(x))

}  // namespace waferlab::vector::api
