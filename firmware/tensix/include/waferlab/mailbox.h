// A queue in L1, by which the unpack core passes words to the math core and the pack core.
#pragma once

#include "waferlab/instructions.h"

namespace waferlab {

inline uint32_t words_passed;

// The unpack core's `value`, on all three compute cores.
WAFERLAB_API uint32_t from_unpack_core(uint32_t value) {
    constexpr uint32_t depth = 16, sent = mailbox_base + 4 * depth;
    constexpr uint32_t math_took = sent + word_bytes, pack_took = math_took + word_bytes;
    const uint32_t slot = mailbox_base + 4 * (words_passed % depth), count = ++words_passed;
    if constexpr (core == Core::Unpack) {
        if (count > depth) {
            instruction::wait_ge(math_took, count - depth);
            instruction::wait_ge(pack_took, count - depth);
        }
        at(slot) = value;
        at(sent) = count;
    } else {
        instruction::wait_ge(sent, count);
        value = at(slot);
        at(core == Core::Math ? math_took : pack_took) = count;
    }
    return value;
}

}  // namespace waferlab
