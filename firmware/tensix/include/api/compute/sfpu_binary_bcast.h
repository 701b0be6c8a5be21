#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_LACKING(sfpu_bcast)
WAFERLAB_VECTOR_LACKING(sfpu_add_bcast_col)
WAFERLAB_VECTOR_LACKING(sfpu_add_bcast_row)
WAFERLAB_VECTOR_LACKING(sfpu_sub_bcast_col)
WAFERLAB_VECTOR_LACKING(sfpu_sub_bcast_row)
WAFERLAB_VECTOR_LACKING(sfpu_mul_bcast_col)
WAFERLAB_VECTOR_LACKING(sfpu_mul_bcast_row)

}  // namespace waferlab::vector::api
