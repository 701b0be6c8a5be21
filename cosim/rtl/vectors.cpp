// Streams rows of 64-bit port values through a design. See vectors.py, which writes ports.h.
//
// Arguments: the output column to wait for (-1 for none), and how many cycles to wait at most.
// Each row written is the outputs, then the cycles that the row took (0 if it ran out of them).

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "Vtop.h"
#include "ports.h"

double sc_time_stamp() { return 0; }

int main(int, char** arguments) {
    const int until = std::atoi(arguments[1]);
    const uint64_t limit = std::strtoull(arguments[2], nullptr, 10);
    FILE* source = std::fopen("inputs.bin", "rb");
    FILE* sink = std::fopen("outputs.bin", "wb");
    if (!source || !sink) return 1;

    Vtop top;
    uint64_t in[INPUT_COUNT], out[OUTPUT_COUNT + 1];
    while (std::fread(in, sizeof in, 1, source)) {
        drive(top, in);
        uint64_t cycles = 0;
        bool finished;
        do {
            top.eval();
            sample(top, out);
            tick(top);
            cycles++;
            finished = until < 0 || out[until];
        } while (!finished && cycles < limit);
        out[OUTPUT_COUNT] = finished ? cycles : 0;
        if (!std::fwrite(out, sizeof out, 1, sink)) return 1;
        if (!finished || Verilated::gotFinish()) break;
    }
    top.final();
    return std::fclose(sink) != 0;
}
