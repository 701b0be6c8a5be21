// A Cell for the tiled engine. There is one Verilator model, and so one set of coverage counts.
// Each cell keeps a copy of its variables, and lends them to it for a step.
#pragma once

#include <cstdlib>
#include <cstring>
#include <mutex>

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

#define DECLARE(ours, theirs) std::remove_reference_t<decltype(Vtile::theirs)> ours;
#define GIVE(ours, theirs) tile.theirs = ours;
#define TAKE(ours, theirs) ours = tile.theirs;

struct Cell {
    INPUTS(DECLARE) OUTPUTS(DECLARE) OUTPUTS_AHEAD(DECLARE)
    Variables variables;
    bool has_stepped;

    void start() { variables = model().at_reset; }

    void step() {
        lend([&](Vtile& tile) {
            OUTPUTS(TAKE)
            tile.clk = 1;
            tile.eval();
        });
        has_stepped = true;
    }

    void show() {
        if (!std::exchange(has_stepped, false)) lend([](Vtile&) {});
    }

    void lend(auto&& action) {
        std::lock_guard guard(model().lock);
        Vtile& tile = model().tile;
        model().copy(tile.rootp, &variables);
        INPUTS(GIVE)
        tile.clk = 0;
        tile.eval();
        action(tile);
        OUTPUTS_AHEAD(TAKE)
        model().copy(&variables, tile.rootp);
    }
};

// The variables have no names here, so the engine cannot check sleep.
constexpr std::pair<size_t, size_t> STATE[] = {{0, 0}};
constexpr size_t SCALAR_BYTES = 0;

#if VM_COVERAGE
extern "C" __attribute__((visibility("default"))) void write_coverage(const char* path) {
    model().context.coveragep()->write(path);
}
#endif
