#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

enum class WelfordInitMode : uint8_t { ClearStats, PreserveStats };

WAFERLAB_LACKING(welford_init)
WAFERLAB_LACKING(welford_reinit)
WAFERLAB_LACKING(welford_clear)
WAFERLAB_LACKING(welford_update)
WAFERLAB_LACKING(welford_update_rows)
WAFERLAB_LACKING(welford_save_state)
WAFERLAB_LACKING(welford_restore_state)
WAFERLAB_LACKING(welford_finalize_to_row)
WAFERLAB_LACKING(welford_finalize_to_face)

}  // namespace waferlab::vector::api
