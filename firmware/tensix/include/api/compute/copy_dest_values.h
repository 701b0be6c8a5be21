#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

template <DataFormat format = DataFormat::Float32>
WAFERLAB_API void copy_dest_values(uint32_t from, uint32_t to) {
    run(to, all_faces, [](Element<format> x) { return x; }, from);
}
WAFERLAB_EMPTY(copy_dest_values_init)

}  // namespace waferlab::vector::api
