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
WAFERLAB_VECTOR_LACKING(requant_int8_in_tile)
WAFERLAB_VECTOR_LACKING(requant_int8_in_int8_out_tile)
WAFERLAB_VECTOR_LACKING(requant_int8_in_uint8_out_tile)

}  // namespace waferlab::vector::api
