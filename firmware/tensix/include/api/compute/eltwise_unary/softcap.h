#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(softcap_tile, (Float x, Scalar<Float> beta, Scalar<Float> inverse_beta),
                tanh(x * inverse_beta) * beta)

}  // namespace waferlab::vector::api
