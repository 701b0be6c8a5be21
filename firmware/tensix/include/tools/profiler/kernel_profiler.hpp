// Another of the paths by which kernels know this header.
#include "api/debug/kernel_profiler.hpp"
