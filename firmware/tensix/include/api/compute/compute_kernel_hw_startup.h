#pragma once

#include "api/compute/common_globals.h"

namespace ckernel {

// A launch starts with the compute engine ready.
WAFERLAB_EMPTY(compute_kernel_hw_startup)

#define WAFERLAB_FIXED_DST "the width of Dst is fixed for a kernel, by fp32_dest_acc_en"
WAFERLAB_REFUSED(enable_fp32_dest_acc, WAFERLAB_FIXED_DST)
WAFERLAB_REFUSED(disable_fp32_dest_acc, WAFERLAB_FIXED_DST)

template <bool enable>
WAFERLAB_API void set_fp32_dest_acc() {
    static_assert(enable == DST_ACCUM_MODE, "set_fp32_dest_acc: " WAFERLAB_FIXED_DST);
}
WAFERLAB_EMPTY(restore_fp32_dest_acc)

}  // namespace ckernel
