// The older name of this header.
#include "api/compute/transpose_dest.h"
