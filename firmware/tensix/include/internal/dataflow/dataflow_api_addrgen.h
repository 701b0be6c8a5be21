// Another of the paths by which kernels know this header.
#include "api/tensor/tensor_accessor.h"
