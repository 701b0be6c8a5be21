#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_LACKING(ema_init)
WAFERLAB_LACKING(ema_tile)

}  // namespace waferlab::vector::api
