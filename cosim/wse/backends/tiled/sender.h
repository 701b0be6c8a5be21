// The sending end of a link at the mesh's edge. It times its wavelets as links.py's LinkSender
// does.
#pragma once

#include <bit>
#include <deque>
#include <map>

#include "link.h"

class Sender {
public:
    void queue(unsigned color, const uint64_t* wavelets, size_t count) {
        if (count) pending |= 1u << color;
        queues[color].insert(queues[color].end(), wavelets, wavelets + count);
    }

    bool empty() const { return !pending; }

    size_t waiting(unsigned color) { return queues[color].size(); }

    // Adds this cycle's signals to `link`.
    void drive(Link& link) {
        link.pending |= pending;
        link.valid = turn() != 0;
        if (link.valid) link.wavelet = queues[std::countr_zero(turn())].front();
    }

    bool settled(const Link& receiver) const {
        return !turn() && !ahead && ready == (receiver.room1 | receiver.room2);
    }

    // The clock edge. Returns whether a wavelet was sent.
    bool clock(const Link& receiver) {
        const uint32_t pushed = turn();
        if (pushed) {
            auto& queue = queues[std::countr_zero(pushed)];
            queue.pop_front();
            if (queue.empty()) pending ^= pushed;
        }
        ahead = -pushed ^ pushed;
        ready = receiver.room2 | (receiver.room1 & ~pushed);
        return pushed;
    }

private:
    uint32_t turn() const {
        const uint32_t requests = pending & ready;
        const uint32_t candidates = requests & ahead ? requests & ahead : requests;
        return candidates & -candidates;
    }

    std::map<unsigned, std::deque<uint64_t>> queues;  // by color
    uint32_t pending = 0, ready = 0, ahead = 0;       // a bit for each color
};
