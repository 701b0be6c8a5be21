/* What the slave files that swacc writes need. They define SWACC_LOOPS and SWACC_RANK first. */
#pragma once
#include "swacc_team.h"
#include "swacc_tiles.h"
#include "swacc_transfers.h"
