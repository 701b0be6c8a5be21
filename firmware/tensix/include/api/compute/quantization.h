#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_LACKING(quant_tile)
WAFERLAB_VECTOR_LACKING(quant_int8_tile)
WAFERLAB_VECTOR_LACKING(quant_uint8_tile)
WAFERLAB_VECTOR_LACKING(requant_tile)
WAFERLAB_VECTOR_LACKING(requant_int8_tile)
WAFERLAB_VECTOR_LACKING(requant_uint8_tile)
WAFERLAB_VECTOR_LACKING(dequant_tile)
WAFERLAB_VECTOR_LACKING(dequant_int8_tile)

}  // namespace waferlab::vector::api
