// Another of the paths by which kernels know this header.
#include "waferlab/arguments.h"
