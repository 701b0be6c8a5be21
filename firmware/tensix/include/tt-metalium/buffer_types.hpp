// How a host describes a buffer's place, which some kernels take as arguments.
#pragma once

namespace tt::tt_metal {

enum class BufferType { DRAM, L1, SYSTEM_MEMORY, L1_SMALL, TRACE };
enum class TensorMemoryLayout {
    INTERLEAVED,
    HEIGHT_SHARDED = 2,
    WIDTH_SHARDED,
    BLOCK_SHARDED,
    ND_SHARDED
};
enum class ShardOrientation { ROW_MAJOR, COL_MAJOR };

}  // namespace tt::tt_metal
