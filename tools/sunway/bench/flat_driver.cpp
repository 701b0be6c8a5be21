// Repeats a host's steps on one core group. flat.py describes its files, and writes ports.h.

#include <sys/mman.h>

#include <chrono>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>

#include "Vtop.h"
#include "ports.h"
#include "verilated_syms.h"

double sc_time_stamp() { return 0; }

constexpr size_t WORD_BYTES = 32;

struct Bytes {
    char* first;
    size_t size;
};

template <class Port>
static Bytes bytes_of(Port& port) {
    return {reinterpret_cast<char*>(&port), sizeof port};
}

class Bench {
public:
    Bench() {
        if (dram == MAP_FAILED) throw std::runtime_error("there is no room for the DRAM");
        top.rst = 1;
        top.eval();
        tick();
        top.rst = 0;
        tick();  // the cores come to rest
    }

    char* memory(const std::string& name) {
        if (name == "dram") return dram;
        const VerilatedScope* scope = top.contextp()->scopeFind((SRAM_PREFIX + name).c_str());
        const VerilatedVar* words = scope ? scope->varFind(SRAM_WORDS) : nullptr;
        if (!words) throw std::runtime_error("the chip has no SRAM " + name);
        return static_cast<char*>(words->datap());
    }

    // The commands last for the first cycle.
    uint64_t run(uint64_t limit) {
        top.eval();
        uint64_t cycles = !top.asleep;
        if (cycles) tick();
        for (auto& [name, command] : commands) std::memset(command.first, 0, command.size);
        top.eval();
        for (; cycles < limit && !top.alert && !top.asleep; cycles++) tick();
        return cycles;
    }

    Vtop top;
    const std::map<std::string, Bytes> commands{COMMANDS};

private:
    void tick() {
        char* word = dram + size_t(DRAM(row)) * WORD_BYTES;
        const bool reads = DRAM(enable) && !DRAM(write);
        for (size_t at = 0; DRAM(enable) && at < WORD_BYTES; at++) {
            if (DRAM(write) >> at & 1) word[at] = bytes_of(DRAM(write_data)).first[at];
        }
        top.clk = 1;
        top.eval();
        top.clk = 0;
        if (reads) std::memcpy(bytes_of(DRAM(read_data)).first, word, WORD_BYTES);
        top.eval();
    }

    char* const dram = static_cast<char*>(mmap(nullptr, DRAM_BYTES, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
};

int main() {
    Bench bench;
    std::ifstream steps("steps.bin", std::ios::binary);
    std::ofstream peeked("peeked.bin", std::ios::binary);
    std::chrono::duration<double> seconds{};
    std::string action, place;
    uint64_t cycles = 0, address, size;
    while (steps >> action >> place >> address >> size && steps.ignore()) {
        if (action == "poke") steps.read(bench.memory(place) + address, size);
        if (action == "peek") peeked.write(bench.memory(place) + address, size);
        if (action == "pulse") steps.read(bench.commands.at(place).first, size);
        if (action == "skip") bench.top.slept += size;
        if (action == "run") {
            const auto begun = std::chrono::steady_clock::now();
            cycles += bench.run(size);
            seconds += std::chrono::steady_clock::now() - begun;
        }
    }
    bench.top.final();
    std::ofstream outcome("outcome.txt");
    outcome << cycles << ' ' << seconds.count() << '\n';
    return !(outcome.flush() && peeked.flush());
}
