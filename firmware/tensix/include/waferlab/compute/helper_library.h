// TT-NN's library of kernel helpers makes a few low-level calls, which only configure. They are
// declared in that library's own namespace, so a kernel's low-level calls are still refused.
#pragma once

#include "api/compute/common_globals.h"
#include "waferlab/compute/matrix_unit.h"

namespace compute_kernel_lib {

enum class p_dim_stride_target { IGNORE };
enum class PackMode { Default };

template <auto...>
WAFERLAB_API void llk_math_eltwise_binary_init(uint32_t, uint32_t, bool acc_to_dest) {
    waferlab::compute::broadcast_sums_accumulate = acc_to_dest;
}

WAFERLAB_EMPTY(llk_math_reconfig_data_format_srca)
WAFERLAB_EMPTY(llk_math_reduce_init)
WAFERLAB_EMPTY(llk_unpack_AB_init)
WAFERLAB_EMPTY(llk_unpack_AB_reduce_init)
WAFERLAB_EMPTY(llk_unpack_reconfig_data_format_srca)

// These go with sfpu_reduce.
WAFERLAB_LACKING(llk_pack_reduce_mask_config)
WAFERLAB_LACKING(llk_pack_reduce_mask_clear)

}  // namespace compute_kernel_lib
