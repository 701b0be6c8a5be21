// A simulator of ECP5 cells on one clock, with the pins of a Verilated board. It evaluates only
// the cells whose inputs have changed, so PEs that sleep while a byte crosses the line cost nothing.
// It reads the file NETLIST, which netlist.py writes.
#pragma once

#include <array>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

using CData = uint8_t;

inline uint64_t bits(uint64_t word, int low, int count) { return word >> low & (1ull << count) - 1; }

// A DP16KD. Each port's pins are its address, its data, and then CE, WE and RST.
class BlockRam {
public:
    enum Mode { NORMAL, WRITETHROUGH, READBEFOREWRITE };
    std::array<int, 2> widths, modes;
    std::string contents;  // a character for each bit

    // Returns DOA and DOB. What the part leaves undefined is spoilt.
    uint64_t clock(const uint64_t pins[2], uint64_t shown) {
        uint64_t old[2], written[2] = {};
        for (int port : {0, 1}) old[port] = read(port, pins[port]);
        for (int port : {0, 1}) {
            if (bits(pins[port], 32, 2) == 3) written[port] = write(port, pins);
        }
        // With a port of 36 bits, A only writes and B only reads.
        for (int port = widths[0] == 36 || widths[1] == 36; port < 2; port++) {
            if (!bits(pins[port], 32, 1)) continue;
            uint64_t word = old[port];
            if (bits(pins[port], 33, 1) && modes[port] != READBEFOREWRITE) {
                word = modes[port] == NORMAL ? ~word : read(port, pins[port]);
            }
            const int offset = start(1 - port, pins[1 - port]) - start(port, pins[port]);
            if (-36 < offset && offset < 36) {
                word ^= offset < 0 ? written[1 - port] >> -offset : written[1 - port] << offset;
            }
            word = bits(pins[port], 34, 1) ? 0 : bits(word, 0, widths[port]);
            if (widths[port] == 36) return word;
            shown = shown & ~(0x3FFFFull << 18 * port) | word << 18 * port;
        }
        return shown;
    }

    bool has_changed = false;

private:
    // Widths below 9 leave out every ninth bit.
    int start(int port, uint64_t pins) const {
        const int address = bits(pins, 0, 14), width = widths[port];
        if (width < 9) return 9 * (address >> 3) + (address & 7 & -width);
        return 9 * (address >> 3 & -(width / 9));
    }

    uint64_t read(int port, uint64_t pins) const {
        uint64_t word = 0;
        const char* from = &contents[start(port, pins)];
        for (int bit = 0; bit < widths[port]; bit++) word |= uint64_t(from[bit] & 1) << bit;
        return word;
    }

    // From 18 bits up, the low bits of the address enable the bytes. Returns the bits written.
    uint64_t write(int port, const uint64_t pins[2]) {
        const uint64_t data = bits(pins[port], 14, 18) | bits(pins[1], 14, 18) << 18;
        char* to = &contents[start(port, pins[port])];
        uint64_t written = 0;
        for (int bit = 0; bit < widths[port]; bit++) {
            if (widths[port] >= 18 && !bits(pins[port], bit / 9, 1)) continue;
            const char level = '0' + bits(data, bit, 1);
            has_changed |= to[bit] != level;
            to[bit] = level;
            written |= 1ull << bit;
        }
        return written;
    }
};

class Vtop {
public:
    CData clk = 0, rst = 0, rx = 1, tx = 1;

    Vtop() {
        std::ifstream file(NETLIST);
        file.exceptions(std::ios::failbit);
        size_t count;
        file >> count >> first_clocked >> tx_cell;
        cells.resize(count);
        stale.assign(count / 64 + 1, 0);
        std::vector<uint64_t> initial(count);
        for (size_t at = 0; at < count; at++) {
            Cell& cell = cells[at];
            size_t outputs, readers;
            file >> cell.kind >> cell.table >> cell.pins[0] >> cell.pins[1] >> initial[at] >> outputs;
            cell.first_net = first_reader.size();
            while (outputs--) {
                first_reader.push_back(pins.size());
                for (file >> readers; readers--;) file >> pins.emplace_back();
            }
            if (cell.kind == BLOCK_RAM) {
                cell.table = rams.size();
                BlockRam& ram = rams.emplace_back();
                file >> ram.widths[0] >> ram.widths[1] >> ram.modes[0] >> ram.modes[1] >> ram.contents;
            }
            mark(at);
        }
        first_reader.push_back(pins.size());
        for (size_t at = 0; at < count; at++) drive(cells[at], initial[at]);
    }

    void eval() {
        if (!clk) {
            drive(cells[0], rst | rx << 1);
            return;
        }
        each_stale(0, first_clocked, [&](size_t at) { drive(cells[at], settled(cells[at])); });
        tx = cells[tx_cell].shown;
        each_stale(first_clocked, cells.size(), [&](size_t at) { due.push_back({at, 0}); });
        for (auto& [at, next] : due) next = clocked(at);
        for (auto [at, next] : due) drive(cells[at], next);
        due.clear();
    }

private:
    // As in netlist.py. A LUT RAM is two cells: its reader holds the words in its `table`.
    enum Kind { PADS, GATE, MULTIPLIER, LUT_READ, FLIP_FLOP, LUT_WRITE, BLOCK_RAM };

    struct Cell {
        uint64_t pins[2], table, shown = 0;
        uint32_t kind, first_net;
    };

    std::vector<Cell> cells;  // each after those that it depends on within a cycle
    std::vector<uint32_t> first_reader, pins;  // of each net; and 128 * cell + pin
    std::vector<uint64_t> stale;               // a bit for each cell
    std::vector<BlockRam> rams;
    std::vector<std::pair<size_t, uint64_t>> due;
    size_t first_clocked, tx_cell;  // the first is a multiple of 64

    void mark(size_t at) { stale[at / 64] |= 1ull << at % 64; }

    template <class Action>
    void each_stale(size_t first, size_t end, Action action) {
        for (size_t word = first / 64; word < (end + 63) / 64; word++) {
            while (const uint64_t marks = stale[word]) {
                stale[word] &= marks - 1;
                action(64 * word + __builtin_ctzll(marks));
            }
        }
    }

    void drive(Cell& cell, uint64_t value) {
        for (uint64_t flips = cell.shown ^ value; flips; flips &= flips - 1) {
            const uint32_t net = cell.first_net + __builtin_ctzll(flips);
            for (uint32_t at = first_reader[net]; at < first_reader[net + 1]; at++) {
                const uint32_t pin = pins[at];
                cells[pin / 128].pins[pin / 64 % 2] ^= 1ull << pin % 64;
                mark(pin / 128);
            }
        }
        cell.shown = value;
    }

    static uint64_t settled(const Cell& cell) {
        const uint64_t in = cell.pins[0];
        if (cell.kind == GATE) return cell.table >> in & 1;
        if (cell.kind == LUT_READ) return bits(cell.table, 4 * in, 4);
        if (cell.kind == PADS) return cell.shown;
        const auto factor = [&](int at) {  // A and B, and then whether each is signed
            return bits(in, 18 * at, 18) - ((in >> 36 + at & in >> 18 * at + 17 & 1) << 18);
        };
        return bits(factor(0) * factor(1), 0, 36);
    }

    uint64_t clocked(size_t at) {
        Cell& cell = cells[at];
        const uint64_t in = cell.pins[0];
        if (cell.kind == FLIP_FLOP) return cell.table >> in & 1;
        if (cell.kind == LUT_WRITE) {  // its address, its data and its enable
            uint64_t& words = cells[cell.table].table;
            const int low = 4 * bits(in, 0, 4);
            if (bits(in, 8, 1)) words ^= (bits(words, low, 4) ^ bits(in, 4, 4)) << low;
            mark(cell.table);
            return 0;
        }
        BlockRam& ram = rams[cell.table];
        ram.has_changed = false;
        const uint64_t shown = ram.clock(cell.pins, cell.shown);
        if (ram.has_changed) mark(at);
        return shown;
    }
};
