// For a compute kernel that computes nothing.
#pragma once

#include "api/compute/common_globals.h"
