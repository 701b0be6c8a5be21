#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(threshold_tile, (Float x, Scalar<Float> threshold, Scalar<Float> value),
                select(x <= threshold, value, x))

}  // namespace waferlab::vector::api
