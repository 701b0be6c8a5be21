// Runs one launch on the whole chip. flat.py describes its files, and writes ports.h.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <vector>

#include "Vtop.h"
#include "ports.h"
#include "verilated_syms.h"

double sc_time_stamp() { return 0; }

// Calls `move(file, bytes, size)` for each SRAM that has a file.
template <class Move>
static void each_sram(Vtop& top, Move move) {
    for (const auto& entry : std::filesystem::directory_iterator("srams")) {
        const std::string name = SRAM_PREFIX + entry.path().filename().string();
        const VerilatedScope* scope = top.contextp()->scopeFind(name.c_str());
        const VerilatedVar* words = scope ? scope->varFind(SRAM_WORDS) : nullptr;
        if (!words || words->totalSize() != entry.file_size()) {
            throw std::runtime_error("the chip has no SRAM like " + name);
        }
        std::fstream file(entry.path(), std::ios::in | std::ios::out | std::ios::binary);
        file.exceptions(std::ios::failbit | std::ios::badbit);
        move(file, static_cast<char*>(words->datap()), words->totalSize());
        file.close();
    }
}

int main() {
    std::ifstream launch("launch.txt");
    uint64_t cycle_limit = 0;
    launch >> cycle_limit;
    std::vector<unsigned> cores;
    for (unsigned mask; launch >> mask;) cores.push_back(mask);

    Vtop top;
    const auto tick = [&] {
        top.clk = 1;
        top.eval();
        top.clk = 0;
        top.eval();
    };
    top.rst = 1;
    top.eval();
    tick();
    top.rst = 0;
    tick();  // the cores come to rest
    each_sram(top, [](auto& file, char* bytes, size_t size) { file.read(bytes, size); });

    const std::vector<unsigned> none(cores.size());
    const auto begun = std::chrono::steady_clock::now();
    start(top, cores);
    top.eval();
    tick();
    start(top, none);
    top.eval();
    uint64_t cycles = 1;
    for (; !top.asleep; cycles++) {
        if (cycles >= cycle_limit) {
            std::cerr << "the launch is not over after " << cycle_limit << " cycles\n";
            return 1;
        }
        tick();
    }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - begun;

    each_sram(top, [](auto& file, char* bytes, size_t size) { file.write(bytes, size); });
    top.final();
    std::ofstream outcome("outcome.txt");
    outcome << cycles << ' ' << seconds.count() << '\n';
    return !outcome.flush();
}
