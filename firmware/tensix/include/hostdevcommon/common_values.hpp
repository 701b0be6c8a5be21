// The two values of a semaphore that serves as a flag.
#pragma once

inline constexpr uint32_t INVALID = 0, VALID = 1;
