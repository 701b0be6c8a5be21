// The older name of this header. older_dialect.yaml gives the others theirs.
#include "api/compute/compute_kernel_api.h"
