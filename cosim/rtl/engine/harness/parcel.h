// The cells of a group that is not being simulated. Most are zero, and most of the rest are the
// same in every lane. A parcel never changes, so a saved run can share it.
#pragma once

#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

#include "failure.h"
#include "lanes.h"

class Parcel {
public:
    // Room to sort cells in, which a thread keeps from one parcel to the next.
    struct Bench {
        std::vector<uint32_t> alike, unlike;
    };

    static constexpr size_t STRIDE = 8;  // a group has a multiple of so many cells

    Parcel() = default;

    Parcel(std::span<const Cell> cells, Bench& bench) {
        bench.alike.resize(std::max(bench.alike.size(), cells.size() + 1));
        bench.unlike.resize(bench.alike.size());
        uint32_t alike = 0, unlike = 0;
        for (size_t first = 0; first < cells.size(); first += STRIDE) {
            Cell all{};
            for (size_t at = 0; at < STRIDE; at++) all |= cells[first + at];
            if (!any(all)) continue;
            for (size_t at = first; at < first + STRIDE; at++) {
                const uint16_t value = lane_of(cells[at], 0);
                const bool differs = any(cells[at] ^ value);
                bench.alike[alike] = bench.unlike[unlike] = at;
                alike += !differs & (value != 0);
                unlike += differs;
            }
        }
        const size_t size = sizeof(Head) + 6 * alike + (4 + sizeof(Cell)) * unlike;
        head = new (operator new(size)) Head{1, alike, unlike};
        std::copy_n(bench.alike.data(), alike, alike_cells().data());
        std::copy_n(bench.unlike.data(), unlike, unlike_cells().data());
        uint16_t* value = values();
        for (uint32_t at : alike_cells()) *value++ = lane_of(cells[at], 0);
        for (uint32_t at : unlike_cells()) {
            std::memcpy(value, &cells[at], sizeof(Cell)), value += LANES;
        }
    }

    Parcel(const Parcel& other) : head(other.head) {
        if (head) head->users++;
    }

    Parcel& operator=(Parcel other) {
        std::swap(head, other.head);
        return *this;
    }

    ~Parcel() {
        if (head && !--head->users) operator delete(head);
    }

    // The cells must be zero.
    void unpack(Cell* cells) const {
        const uint16_t* value = values();
        for (uint32_t at : alike_cells()) cells[at] = Cell{} + *value++;
        for (uint32_t at : unlike_cells()) {
            std::memcpy(&cells[at], value, sizeof(Cell)), value += LANES;
        }
    }

    // Makes zero again the cells from which it was packed.
    void erase(Cell* cells) const {
        for (uint32_t at : std::span(alike_cells().data(), head->alike + head->unlike)) {
            cells[at] = Cell{};
        }
    }

    Cell operator[](uint32_t cell) const {
        Cell found{};
        if (const ptrdiff_t at = find(alike_cells(), cell); at >= 0) return found + values()[at];
        if (const ptrdiff_t at = find(unlike_cells(), cell); at >= 0) {
            std::memcpy(&found, values() + head->alike + at * LANES, sizeof found);
        }
        return found;
    }

private:
    // The numbers of the cells follow it, and then their values.
    struct Head {
        std::atomic<uint32_t> users;
        uint32_t alike, unlike;
    };

    std::span<uint32_t> alike_cells() const {
        return {reinterpret_cast<uint32_t*>(head + 1), head->alike};
    }
    std::span<uint32_t> unlike_cells() const {
        return {alike_cells().data() + head->alike, head->unlike};
    }
    uint16_t* values() const {
        return reinterpret_cast<uint16_t*>(unlike_cells().data() + head->unlike);
    }

    static ptrdiff_t find(std::span<uint32_t> cells, uint32_t cell) {
        const auto found = std::lower_bound(cells.begin(), cells.end(), cell);
        return found != cells.end() && *found == cell ? found - cells.begin() : -1;
    }

    Head* head = nullptr;
};
