#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

enum class ReciprocalDestAcc { BF16, FP32 };
enum class ReciprocalApproxMode { Default, Precise, Approximate };

template <auto...>
WAFERLAB_API void recip_tile(uint32_t idst, Faces faces = VectorMode::RC) {
    run(idst, faces.mask, [](Float x) { return reciprocal(x); }, idst);
}
WAFERLAB_EMPTY(recip_tile_init)

}  // namespace waferlab::vector::api
