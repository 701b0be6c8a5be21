// A tile's SRAM, in pages that it shares with other tiles until it writes them.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <unordered_set>

constexpr size_t PAGE_BYTES = 512;
using Page = std::array<uint8_t, PAGE_BYTES>;

// One copy of each page that the host has given to many tiles.
class SharedPages {
public:
    // Null if the pool is full: nothing leaves it, so a host that writes for ever must not fill it.
    const Page* find_or_add(const Page& page) {
        auto found = pages.size() < MOST_PAGES ? pages.insert(page).first : pages.find(page);
        return found == pages.end() ? nullptr : &*found;
    }

private:
    static constexpr size_t MOST_PAGES = (64 << 20) / PAGE_BYTES;
    struct Hash {
        size_t operator()(const Page& page) const {
            return std::hash<std::string_view>()({(const char*)page.data(), PAGE_BYTES});
        }
    };
    std::unordered_set<Page, Hash> pages;
};

template <size_t BYTES>
class Memory {
public:
    Memory() { pages.fill(&ZEROS); }
    Memory(const Memory&) = delete;

    ~Memory() {
        for (size_t page = 0; page < PAGES; page++) {
            if (owned[page]) delete pages[page];
        }
    }

    const uint8_t* at(size_t address) const {
        return pages[address / PAGE_BYTES]->data() + address % PAGE_BYTES;
    }

    uint8_t* writable(size_t address) {
        const size_t page = address / PAGE_BYTES;
        if (!owned[page]) {
            pages[page] = new Page(*pages[page]);
            owned[page] = true;
        }
        return const_cast<uint8_t*>(at(address));
    }

    size_t owned_bytes() const { return owned.count() * PAGE_BYTES; }

    void read(size_t address, uint8_t* data, size_t size) const {
        by_page(address, size, [&](size_t done, size_t part) {
            std::memcpy(data + done, at(address + done), part);
        });
    }

    // What `write` remembers from one tile to the next, while they are all given the same data.
    struct Broadcast {
        SharedPages& pool;
        std::array<const Page*, (BYTES + PAGE_BYTES - 1) / PAGE_BYTES> before{}, after{};
    };

    void write(size_t address, const uint8_t* data, size_t size, Broadcast* broadcast) {
        by_page(address, size, [&](size_t done, size_t part) {
            const size_t start = address + done, page = start / PAGE_BYTES;
            if (broadcast && !owned[page]) {
                if (broadcast->before[page] != pages[page]) {
                    Page changed = *pages[page];
                    std::memcpy(changed.data() + start % PAGE_BYTES, data + done, part);
                    broadcast->before[page] = pages[page];
                    broadcast->after[page] = broadcast->pool.find_or_add(changed);
                }
                if (broadcast->after[page]) return void(pages[page] = broadcast->after[page]);
            }
            std::memcpy(writable(start), data + done, part);
        });
    }

private:
    static constexpr size_t PAGES = (BYTES + PAGE_BYTES - 1) / PAGE_BYTES;
    static constexpr Page ZEROS{};

    static void by_page(size_t address, size_t size, auto&& visit) {
        for (size_t done = 0, part; done < size; done += part) {
            part = std::min(size - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
            visit(done, part);
        }
    }

    std::bitset<PAGES> owned;
    std::array<const Page*, PAGES> pages;
};
