#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_LACKING(sfpu_sum_int_init)
WAFERLAB_LACKING(sfpu_sum_int_col)
WAFERLAB_LACKING(sfpu_sum_int_row)
WAFERLAB_LACKING(sfpu_add_int)

}  // namespace waferlab::vector::api
