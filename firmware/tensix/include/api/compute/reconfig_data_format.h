// Every command carries its buffer's format, so there is nothing to reconfigure.
#pragma once

#include "api/compute/common_globals.h"

namespace ckernel {

WAFERLAB_EMPTY(reconfig_data_format)
WAFERLAB_EMPTY(reconfig_data_format_srca)
WAFERLAB_EMPTY(reconfig_data_format_srcb)
WAFERLAB_EMPTY(reconfig_data_format_skip_int8)
WAFERLAB_EMPTY(reconfig_data_format_srca_skip_int8)
WAFERLAB_EMPTY(reconfig_data_format_srcb_skip_int8)
WAFERLAB_EMPTY(reconfig_full_operand)
WAFERLAB_EMPTY(reconfig_full_operand_srca)
WAFERLAB_EMPTY(reconfig_full_operand_srcb)
WAFERLAB_EMPTY(reconfig_tile_shape)
WAFERLAB_EMPTY(reconfig_tile_shape_srca)
WAFERLAB_EMPTY(reconfig_tile_shape_srcb)
WAFERLAB_EMPTY(pack_reconfig_data_format)

// Older names.
WAFERLAB_EMPTY(unpack_reconfig_data_format)
WAFERLAB_EMPTY(unpack_reconfig_data_format_srca)
WAFERLAB_EMPTY(unpack_reconfig_data_format_srcb)

}  // namespace ckernel
