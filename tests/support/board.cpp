// A board from Verilator or from netlist.h, with its serial line on standard input and output.
// Arguments: the cycles in a bit.
#include <poll.h>
#include <unistd.h>

#include <cstdlib>
#include <deque>
#include <string>

#include "Vtop.h"

static void serve(Vtop& top, int divisor) {
    CData &clk = top.clk, &rst = top.rst, &rx = top.rx, &tx = top.tx;
    std::deque<bool> to_board;  // a level for each cycle
    std::string from_board;
    int heard = -1, byte = 0;  // cycles since a start bit
    for (long cycle = 0, quiet = 0;; cycle++) {
        if (cycle % 256 == 0) {
            if (write(1, from_board.data(), from_board.size()) < 0) return;
            from_board.clear();
            // After a long silence a board is only waiting, so it need not take a whole processor.
            pollfd input{0, POLLIN};
            if (to_board.empty() && poll(&input, 1, quiet > 5000 ? 5 : 0) > 0) {
                unsigned char bytes[64];
                const ssize_t count = read(0, bytes, sizeof bytes);
                if (count <= 0) return;
                for (ssize_t at = 0; at < count; at++) {
                    for (int bit = 0; bit < 10; bit++) {
                        to_board.insert(to_board.end(), divisor, (512 | bytes[at] << 1) >> bit & 1);
                    }
                }
            }
        }
        quiet = to_board.empty() && heard < 0 ? quiet + 1 : 0;
        rst = cycle < 4;
        rx = cycle < 512 || to_board.empty() || to_board.front();
        if (cycle >= 512 && !to_board.empty()) to_board.pop_front();
        for (int level : {0, 1}) {
            clk = level;
            top.eval();
        }
        if (heard < 0 && (tx || cycle < 512)) continue;
        if (++heard % divisor == divisor / 2) byte = byte >> 1 | tx << 9;
        if (heard == 9 * divisor + divisor / 2) {
            from_board.push_back(byte >> 1);
            heard = -1;
        }
    }
}

int main(int, char** arguments) {
    Vtop top;
    serve(top, std::atoi(arguments[1]));
}
