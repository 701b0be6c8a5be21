// One copy of the Verilated tile, with its SRAM. build.py writes ports.h from the tile's ports.
#pragma once

#include "memory.h"
#include "ports.h"
#include "monitor.h"  // the harness's own

using Faces = std::array<Face, SIDES>;  // what a tile shows each neighbour

constexpr int opposite(int side) { return side ^ 1; }

class Tile {
public:
    // The Verilated class is plain data, but its constructor wants a whole model round it.
    Cell& cell() { return *std::launder(reinterpret_cast<Cell*>(bytes)); }

    void start(unsigned x, unsigned y, unsigned edges) {
        cell().start();
        place(x, y, edges);
    }

    // Takes another's state, and keeps its own place and memory.
    void copy_state(const Tile& other) {
        const unsigned x = cell().x, y = cell().y, edges = cell().edges;
        std::memcpy(bytes, other.bytes, sizeof bytes);
        place(x, y, edges);
    }

    // One cycle. Returns whether the tile was awake in it.
    bool step(const std::array<const Face*, SIDES>& seen, uint64_t cycle, bool hold) {
        Cell& own = cell();
        drive(own, seen);
        own.cycle = cycle;
        own.hold = hold;
        own.step();
        monitor.look(own);
        own.show();
        for_each_bank(own, [this](unsigned bank, auto row, auto mask, auto& in, auto& out) {
            serve((size_t(row) * BANKS + bank) * WORD_BYTES, mask, &in, &out);
        });
        return !own.asleep;
    }

    // The number of a variable in STATE that differs from `before`, or else -1.
    int changed_since(const uint8_t* before) const {
        for (size_t number = 0; number < std::size(STATE); number++) {
            const auto [offset, size] = STATE[number];
            if (std::memcmp(bytes + offset, before + offset, size)) return number;
        }
        return -1;
    }

    alignas(Cell) uint8_t bytes[sizeof(Cell)] = {};
    Monitor monitor;
    Memory<SRAM_BYTES> memory;

private:
    void place(unsigned x, unsigned y, unsigned edges) {
        cell().x = x;
        cell().y = y;
        cell().edges = edges;
        cell().show();
    }

    void serve(size_t address, unsigned mask, const void* written, void* read) {
        if (address >= SRAM_BYTES) return;
        if (!mask) return void(std::memcpy(read, memory.at(address), WORD_BYTES));
        uint8_t* word = memory.writable(address);
        if (mask == (1u << WORD_BYTES) - 1) return void(std::memcpy(word, written, WORD_BYTES));
        for (unsigned byte = 0; byte < WORD_BYTES; byte++) {
            if (mask >> byte & 1) word[byte] = static_cast<const uint8_t*>(written)[byte];
        }
    }
};
