// Kernels often include this, and leave its calls unused.
#pragma once

#include "waferlab/compute/declarations.h"

WAFERLAB_REFUSED(dprint_tensix_dest_reg, "a core cannot read Dst. Pack the tile and print that")
