// What grid.py says of a grid. It keeps the arrays alive.
//
// Tiles of one kind sit in groups of LANES. A tile's *seat* is its group times LANES, plus its
// lane. What a tile shows at one of its faces lies in a few chunks of the *board*, where others
// read it.
#pragma once

#include <span>

#include "lanes.h"
#include "memory.h"

template <class T>
struct Array {
    const T* data;
    size_t size;

    const T* begin() const { return data; }
    const T* end() const { return data + size; }
    const T& operator[](size_t at) const { return data[at]; }
};

// A bundle of passing cells.
struct Face {
    uint32_t cell, chunks;
};

struct Kind {
    using Function = void (*)(void* cells, void* pins, void* scratch, const Cell* due,
                              const Cell* next);

    Function step, show;
    Function step_lane, show_lane;  // are given the addresses of one lane's first cells
    uint32_t cells, passing, scratch_cells, lane_scratch_cells;
    uint32_t first_register,
        first_port;  // the memories come first, and the held ports after the registers
    uint32_t pages;  // of all its memories
    uint32_t close_cells;  // so many of the first have only one lane, and lie side by side
    Slot asleep, busy, halted, cycle, hold;
    Array<uint16_t> initial;  // every cell after reset
    Array<uint32_t> fixed;    // the cells of inputs that never change
    Array<Face> inputs, outputs;
    Array<Memory> memories;

    uint16_t& value(Cell* all, uint32_t cell, int lane) const {
        return cell < close_cells ? lane_of(all[cell / LANES], cell % LANES)
                                  : lane_of(all[cell], lane);
    }
};

constexpr uint32_t NOBODY = ~0u, BUS = 1u << 31;

struct GroupPlan {
    uint32_t kind;
    Lanes taken;
    uint32_t first_chunk;              // its outputs follow each other there, lane by lane
    uint32_t sources, readers, fixed;  // where its parts of those arrays start
};

// Its listeners all read the OR of what its speakers show.
struct Bus {
    uint32_t chunk, chunks, first_member, speakers, listeners;
};

enum Sleep : uint32_t { SLEEP_SKIPS, SLEEP_IGNORED, SLEEP_CHECKED };

struct Plan {
    Array<Kind> kinds;
    Array<GroupPlan> groups;
    Array<uint32_t> sources;  // for each input and lane, a chunk
    Array<uint32_t> readers;  // for each output and lane: a seat, BUS plus its number, or NOBODY
    Array<uint16_t> fixed;    // for each such cell and lane
    Array<Bus> buses;
    Array<uint32_t> bus_members;  // each bus's speakers as chunks, and then its listeners as seats
    uint64_t resident_bytes;  // for the cells of groups that are not packed
    uint32_t chunks, threads;
    Sleep sleep;
};
