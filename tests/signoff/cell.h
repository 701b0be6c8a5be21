// A tile's `step` and `show` for the engine. There is one Verilator model, and so one set of
// coverage counts. Each tile keeps a copy of its variables after its ports' cells, and lends them
// for a step.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "Vtile.h"
#include "Vtile___024root.h"
#if VM_COVERAGE
#include "verilated_cov.h"
#endif

using Root = Vtile___024root;

struct Variables {
    uint8_t bytes[sizeof(Root)];
};

struct Model {
    Model() {
#ifdef MUTATED
        tile.mutant = std::atoi(std::getenv("WAFERLAB_MUTANT"));
#endif
        tile.eval();
        std::memcpy(&at_reset, tile.rootp, sizeof(Root));
    }

    // The counts stay behind. An older Verilator keeps them elsewhere.
    static std::pair<size_t, size_t> counts(auto* root) {
        if constexpr (requires { root->__Vcoverage; }) {
            const size_t start = (uint8_t*)&root->__Vcoverage - (uint8_t*)root;
            return {start, start + sizeof root->__Vcoverage};
        }
        return {0, 0};
    }

    void copy(void* to, const void* from) const {
        const auto [start, end] = counts(tile.rootp);
        std::memcpy(to, from, start);
        std::memcpy((uint8_t*)to + end, (const uint8_t*)from + end, sizeof(Root) - end);
    }

    VerilatedContext context;
    Vtile tile{&context};
    Variables at_reset;
    std::mutex lock;
};

inline Model& model() {
    static Model* const only = new Model;
    return *only;
}

#define EXPORT extern "C" __attribute__((visibility("default")))

static void copy_bits(void* to, size_t to_bit, const void* from, size_t from_bit, size_t width) {
    for (size_t done = 0, part; done < width; done += part) {
        const size_t in = from_bit + done, out = to_bit + done;
        part = std::min({width - done, 8 - in % 8, 8 - out % 8});
        const unsigned mask = (1u << part) - 1,
                       bits = ((const uint8_t*)from)[in / 8] >> in % 8 & mask;
        uint8_t& byte = ((uint8_t*)to)[out / 8];
        byte = (byte & ~(mask << out % 8)) | bits << out % 8;
    }
}

#define GIVE(port, base, bit, width, is_flag) copy_bits(&tile.port, 0, base, bit, width);
#define TAKE(port, base, bit, width, is_flag)          \
    if (is_flag)                                       \
        base[bit / 16] = -*(const uint8_t*)&tile.port; \
    else                                               \
        copy_bits(base, bit, &tile.port, 0, width);

struct State {
    bool has_started, has_stepped;
    Variables variables;
};

static State& state_of(uint16_t* cells) { return *reinterpret_cast<State*>(cells + PORT_CELLS); }

static void lend(uint16_t* cells, uint16_t* pins, auto&& action) {
    std::lock_guard guard(model().lock);
    Vtile& tile = model().tile;
    State& state = state_of(cells);
    if (!std::exchange(state.has_started, true)) state.variables = model().at_reset;
    model().copy(tile.rootp, &state.variables);
    INPUTS(GIVE)
    tile.clk = 0;
    tile.eval();
    action(tile);
    OUTPUTS_AHEAD(TAKE)
    model().copy(&state.variables, tile.rootp);
}

EXPORT int state_cells() { return sizeof(State) / 2 + 1; }

EXPORT void step(uint16_t* cells, uint16_t* pins) {
    lend(cells, pins, [&](Vtile& tile) {
        OUTPUTS(TAKE)
        tile.clk = 1;
        tile.eval();
    });
    state_of(cells).has_stepped = true;
}

EXPORT void show(uint16_t* cells, uint16_t* pins) {
    if (!std::exchange(state_of(cells).has_stepped, false)) lend(cells, pins, [](Vtile&) {});
}

#if VM_COVERAGE
EXPORT void write_coverage(const char* path) { model().context.coveragep()->write(path); }
#endif
