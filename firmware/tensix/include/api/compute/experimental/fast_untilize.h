// These are Blackhole's. TT-NN's library of kernel helpers names them, and does not call them.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

WAFERLAB_LACKING(fast_untilize_init)
WAFERLAB_LACKING(fast_untilize_init_skip_remap)
WAFERLAB_LACKING(fast_untilize_block)
WAFERLAB_LACKING(fast_untilize_uninit)

}  // namespace ckernel
