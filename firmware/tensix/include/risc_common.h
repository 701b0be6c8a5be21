// What any of the five cores can do, and the sizes that kernels ask about.
#pragma once

#include "waferlab/instructions.h"

#define MEM_L1_BASE 0
#define MEM_L1_SIZE (::waferlab::l1_bytes)
#define MEM_ZEROS_BASE (::waferlab::zeros_base)
#define MEM_ZEROS_SIZE (::waferlab::zeros_bytes)
#define L1_ALIGNMENT 16
#define DRAM_ALIGNMENT 32
#define NUM_NOCS 2
#define NUM_DRAM_BANKS (::waferlab::dram_banks)
#define NUM_L1_BANKS (::waferlab::mesh_width * ::waferlab::mesh_height)

enum class ProgrammableCoreType { TENSIX, ACTIVE_ETH, IDLE_ETH };

// There is no data cache, but the compiler must load again.
WAFERLAB_API void invalidate_l1_cache() { asm volatile("" ::: "memory"); }

WAFERLAB_API void clobber_all_memory() { invalidate_l1_cache(); }

// The cycles since the launch began.
WAFERLAB_API uint32_t get_timestamp_32b() { return waferlab::instruction::cycle(); }
WAFERLAB_API uint64_t get_timestamp() { return get_timestamp_32b(); }

WAFERLAB_API void riscv_wait(uint32_t cycles) {
    const uint32_t start = get_timestamp_32b();
    while (get_timestamp_32b() - start < cycles) {
    }
}
