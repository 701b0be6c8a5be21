// The constants and enumerations of the compute API. Data kernels use them too, by this name.
#pragma once

#include "tt-metalium/constants.hpp"
#include "waferlab/compute/descriptors.h"

namespace ckernel {

using tt::constants::FACE_HEIGHT, tt::constants::FACE_WIDTH;
using tt::constants::TILE_HEIGHT, tt::constants::TILE_WIDTH;
inline constexpr uint32_t TILE_R_DIM = TILE_HEIGHT, TILE_C_DIM = TILE_WIDTH;
inline constexpr uint32_t FACE_R_DIM = FACE_HEIGHT, FACE_C_DIM = FACE_WIDTH;
inline constexpr uint32_t FACE_SIZE = FACE_HEIGHT * FACE_WIDTH, TILE_NUM_FACES = 4;

enum class BroadcastType : uint8_t { NONE, COL, ROW, SCALAR };
enum class DataLayout { TILE, ROW_MAJOR };
enum class DstRoundingMode : uint8_t { Default, NearestEven };
enum class DstSync : uint8_t { SyncHalf, SyncFull };
enum class EltwiseBinaryReuseDestType { NONE, DEST_TO_SRCA, DEST_TO_SRCB };
enum class EltwiseBinaryType : uint8_t { ELWMUL, ELWDIV, ELWADD, ELWSUB, ELWLESS };
enum class MathFidelity : uint8_t { LoFi = 0, HiFi2 = 2, HiFi3 = 3, HiFi4 = 4 };
enum class PoolType : uint8_t { SUM, AVG, MAX, MIN };
enum class ReduceDim : uint8_t { REDUCE_ROW, REDUCE_COL, REDUCE_SCALAR };
enum class ReluType : uint8_t { NO_RELU, ZERO_RELU, MIN_THRESHOLD_RELU, MAX_THRESHOLD_RELU };
enum class RoundingMode : uint8_t { None, Trunc, Floor };
enum class SrcOrder : uint8_t { Regular, Reverse };
enum class VectorMode : uint8_t { None = 0, R = 1, C = 2, RC = 4, RC_custom = 6, Invalid = 0xFF };

// Older kernels name these without their types.
using enum EltwiseBinaryType;
using enum ReduceDim;

}  // namespace ckernel
