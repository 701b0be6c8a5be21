// Replays a script on the whole mesh, as stock_driver.py does. script.py describes both files, and
// baselines.py writes ports.h.

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <iostream>
#include <vector>

#include "Vtop.h"

// The two links at a row's west end.
struct Row {
    // Acts for one cycle, and returns whether there was anything to send.
    template <class Bit, class Wavelet, class Colors>
    bool serve(Bit& valid, Wavelet& wavelet, Colors& pending, Colors room1, Colors room2,
               Bit replying, Wavelet reply) {
        if (replying) replies.push_back(reply);
        pending = unsent.empty() ? 0 : color_bit;
        valid = pending && ready;
        if (valid) {
            wavelet = unsent.front();
            unsent.pop_front();
        }
        ready = pending & (valid ? room2 : room1);
        return pending;
    }

    uint64_t color_bit;
    bool ready = false;
    std::deque<uint64_t> unsent;
    std::vector<uint64_t> replies;
};

#include "ports.h"

double sc_time_stamp() { return 0; }

int main() {
    std::ifstream script("script.txt");
    script.exceptions(std::ios::failbit);
    const auto take = [&] {
        uint64_t number;
        script >> number;
        return number;
    };
    take();  // the width, which ports.h knows already
    const uint64_t height = take(), color = take(), colors = take(), cycle_limit = take();
    std::vector<Row> rows(height, Row{1ull << color});

    Vtop top;
    const auto tick = [&] {
        top.clk = 0;
        top.eval();
        top.clk = 1;
        top.eval();
        if (top.cycle > cycle_limit) {
            std::cerr << "the replay is not over after " << cycle_limit << " cycles\n";
            std::exit(1);
        }
    };
    open_edges(top, (1ull << colors) - 1);
    top.rst = 1;
    tick();
    top.rst = 0;

    uint64_t cycles = 0;
    std::chrono::duration<double> seconds{0};
    for (uint64_t phases = take(); phases; phases--) {
        top.hold = take();
        if (top.busy && !top.hold) {
            const uint64_t first = top.cycle;
            const auto start = std::chrono::steady_clock::now();
            while (top.busy) tick();
            seconds = std::chrono::steady_clock::now() - start;
            cycles = top.cycle - first;
        }
        for (Row& row : rows) {
            for (uint64_t count = take(); count; count--) row.unsent.push_back(take());
        }
        for (bool going = true; going;) {
            const bool sending = serve_rows(top, rows);
            tick();
            going = sending || !top.asleep;
        }
    }
    top.final();

    std::ofstream outcome("outcome.txt");
    outcome << cycles << ' ' << seconds.count() << '\n';
    for (const Row& row : rows) {
        for (uint64_t reply : row.replies) outcome << reply << ' ';
        outcome << '\n';
    }
    return !outcome.flush();
}
