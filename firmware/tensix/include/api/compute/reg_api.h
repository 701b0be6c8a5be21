// How the math core and the pack core hand the halves of Dst to each other.
#pragma once

#include "api/compute/common_globals.h"
#include "waferlab/compute/tiles.h"

namespace waferlab::compute::api {

WAFERLAB_API void tile_regs_acquire() { issue_on<Core::Math>(command(Op::Acquire)); }

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void tile_regs_commit() {
    issue_on<Core::Math>(command(Op::Commit));
}

WAFERLAB_API void tile_regs_wait() { issue_on<Core::Pack>(command(Op::Wait)); }

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void tile_regs_release() {
    issue_on<Core::Pack>(command(Op::Release));
}

WAFERLAB_API void acquire_dst() {
    tile_regs_acquire();
    tile_regs_wait();
}

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void release_dst() {
    tile_regs_commit();
    tile_regs_release();
}

}  // namespace waferlab::compute::api

// The API is defined beside our internals, where it can name them and the user cannot.
namespace ckernel {
using namespace waferlab::compute::api;
}
