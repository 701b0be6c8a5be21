// What the harness remembers of a tile's program: where it is, and which watched bytes it wrote.
// It only looks at the ports of monitor.py, and so changes nothing that the tile does.
// tile.h includes it, after ports.h.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

// A bit for each byte from address 0 that has a watchpoint.
struct Watchpoints {
    std::vector<uint8_t> bits;  // with a word to spare, so that a word can be read at any byte
    size_t end;
    std::atomic<size_t>* hit_count;  // of the whole mesh
};

struct WatchpointHit {
    uint16_t pc, address;
};

class Monitor {
public:
    static constexpr uint16_t NOWHERE = 0xFFFF;

    void look(const Cell& cell) {
        steps++;
        working = cell.seen_working;
        if (cell.seen_retires) {
            pc = cell.seen_pc;
            counter_reads += cell.seen_reads_counter;
            if (cell.seen_stores) check(pc, cell.seen_address, 1 << cell.seen_size);
            if (cell.seen_starts) {
                thread_pcs[cell.seen_started] = pc;
                live |= 1 << cell.seen_started;
            }
        }
        if (cell.seen_writes) {
            check(beat_pcs[(steps - STAGES) % RING], cell.seen_result_address,
                  cell.seen_result_length);
        }
        if (cell.seen_beats) {
            beat_pcs[steps % RING] = thread_pcs[cell.seen_thread];
            live &= ~(cell.seen_ends << cell.seen_thread);
        }
    }

    uint16_t thread_pc() const { return live ? thread_pcs[__builtin_ctz(live)] : NOWHERE; }

    uint16_t pc = NOWHERE;  // of the latest instruction
    bool working = false;  // whether its core, scheduler or tensor engine did anything in its last step
    uint32_t counter_reads = 0;
    const Watchpoints* watchpoints = nullptr;
    std::vector<WatchpointHit> hits;  // the first by each instruction at each address

private:
    static constexpr unsigned STAGES = 3;  // trace.py's DATAPATH_STAGES
    static constexpr unsigned RING = 4, THREADS = 16, MOST_HITS = 64;

    void check(uint16_t by, size_t address, unsigned length) {
        if (!watchpoints || address >= watchpoints->end) return;
        uint64_t bits;
        std::memcpy(&bits, &watchpoints->bits[address / 8], sizeof bits);
        bits = bits >> address % 8 & ((1ull << length) - 1);
        if (!bits || hits.size() == MOST_HITS) return;
        const WatchpointHit found{by, uint16_t(address + __builtin_ctzll(bits))};
        const auto same = [&](auto each) { return each.pc == by && each.address == found.address; };
        if (std::any_of(hits.begin(), hits.end(), same)) return;
        hits.push_back(found);
        ++*watchpoints->hit_count;
    }

    uint8_t steps = 0;
    uint16_t live = 0, beat_pcs[RING] = {}, thread_pcs[THREADS] = {};
};
