// Another of the paths by which kernels know this header.
#include "api/dataflow/dataflow_api.h"
