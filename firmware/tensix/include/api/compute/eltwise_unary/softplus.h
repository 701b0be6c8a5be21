#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(softplus_tile,
                (Float x, Scalar<Float> beta, Scalar<Float> inverse_beta, Scalar<Float> threshold),
                select(x * beta > threshold, x, softplus(x * beta) * inverse_beta))
WAFERLAB_ON_PACK_CORE(softplus_tile_pack)
WAFERLAB_ON_PACK_CORE(softplus_tile_init_pack)

}  // namespace waferlab::vector::api
