// What every kernel has before its first line, as in Metalium.
#pragma once

#include "api/alignment.h"
#include "api/debug/assert.h"
#include "api/debug/dprint.h"
#include "api/debug/kernel_profiler.hpp"
#include "api/debug/waypoint.h"
#include "hostdevcommon/common_values.hpp"
#include "hostdevcommon/kernel_structs.h"
#include "internal/risc_attribs.h"
#include "risc_common.h"
#include "waferlab/arguments.h"
#include "waferlab/buffers.h"
#include "waferlab/compute/descriptors.h"

// Older compute kernels are `namespace NAMESPACE { void MAIN { ... } }`.
namespace older_dialect {}
#define NAMESPACE older_dialect
#define MAIN kernel_main()

#ifdef COMPILE_FOR_TRISC
#include "api/compute/common.h"
#else
#include "api/dataflow/dataflow_api.h"
#endif
