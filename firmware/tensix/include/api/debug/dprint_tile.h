// Printing some of the elements of a tile in a circular buffer.
#pragma once

#include "api/debug/dprint.h"
#include "waferlab/buffers.h"

// The rows from h0 up to h1 in steps of hs, and the columns likewise.
struct SliceRange {
    uint8_t h0, h1, hs, w0, w1, ws;

    WAFERLAB_API static SliceRange hw0_32_16() { return {0, 32, 16, 0, 32, 16}; }
    WAFERLAB_API static SliceRange hw0_32_8() { return {0, 32, 8, 0, 32, 8}; }
    WAFERLAB_API static SliceRange hw0_32_4() { return {0, 32, 4, 0, 32, 4}; }
    WAFERLAB_API static SliceRange h0_w0_32() { return {0, 1, 1, 0, 32, 1}; }
    WAFERLAB_API static SliceRange h0_32_w0() { return {0, 32, 1, 0, 1, 1}; }
    WAFERLAB_API static SliceRange hw041() { return {0, 4, 1, 0, 4, 1}; }
};

enum dprint_tslice_cb_t : bool { TSLICE_INPUT_CB, TSLICE_OUTPUT_CB };
enum dprint_tslice_ptr_t : bool { TSLICE_RD_PTR, TSLICE_WR_PTR };

namespace waferlab::printing {

WAFERLAB_API uint32_t from_bfp8(uint32_t exponent, uint32_t element) {
    uint32_t magnitude = element & 0x7F;
    for (; magnitude && exponent && magnitude < 0x40; magnitude <<= 1) --exponent;
    if (!magnitude || !exponent) return 0;
    return element >> 7 << 31 | exponent << 23 | (magnitude & 0x3F) << 17;
}

WAFERLAB_API void put_element(uint32_t tile, DataFormat format, uint32_t index) {
    switch (format) {
        case DataFormat::Float32: return log(Record::Float, at(tile + 4 * index));
        case DataFormat::Float16_b: return put(bf16_t(at<uint16_t>(tile + 2 * index)));
        case DataFormat::Bfp8_b:
            return log(
                Record::Float,
                from_bfp8(at<uint8_t>(tile + index / 16), at<uint8_t>(tile + 64 + index)));
        case DataFormat::Int32: return put(at<int32_t>(tile + 4 * index));
        case DataFormat::UInt16: return put(at<uint16_t>(tile + 2 * index));
        case DataFormat::UInt8: return put(at<uint8_t>(tile + index));
        default: return put(at(tile + 4 * index));
    }
}

}  // namespace waferlab::printing

// Silicon's holds only so many bytes. Ours reads the tile as it is printed.
template <int = 64>
class TileSlice {
    static constexpr dprint_tslice_ptr_t usual_end =
        waferlab::core == waferlab::Core::Reader || waferlab::core == waferlab::Core::Pack
            ? TSLICE_WR_PTR
            : TSLICE_RD_PTR;

public:
    WAFERLAB_API TileSlice(
        uint32_t id, int tile, const SliceRange& range, dprint_tslice_cb_t,
        dprint_tslice_ptr_t end = usual_end, bool ends_rows = true, bool untilized = true) :
        range_(range), ends_rows_(ends_rows), untilized_(untilized), format_(get_dataformat(id)) {
        using namespace waferlab::buffers;
        check(id);
        address_ =
            (end == TSLICE_WR_PTR ? write_address(id) : read_address(id)) + tile * tile_bytes(id);
    }

    WAFERLAB_API TileSlice(
        uint32_t id, int tile, const SliceRange& range, bool ends_rows = true,
        bool untilized = true) :
        TileSlice(id, tile, range, TSLICE_INPUT_CB, usual_end, ends_rows, untilized) {}

    WAFERLAB_API void print() const {
        using namespace waferlab;
        if (core == Core::Math) return printing::put("<the math core has no buffers to print>");
        // The packer may still be writing the tile.
        if (core == Core::Pack) instruction::drain();
        printing::log(Record::Group);
        for (uint32_t row = range_.h0; row < range_.h1 && row < 32 && range_.hs; row += range_.hs) {
            if (row != range_.h0 && !ends_rows_) printing::put(' ');
            for (uint32_t at = range_.w0; at < range_.w1 && at < 32 && range_.ws; at += range_.ws) {
                if (at != range_.w0) printing::put(' ');
                printing::put_element(address_, format_, index(row, at));
            }
            if (ends_rows_) printing::put('\n');
        }
        printing::log(Record::End);
    }

private:
    WAFERLAB_API uint32_t index(uint32_t row, uint32_t column) const {
        if (!untilized_) return 32 * row + column;
        return 512 * (row / 16) + 256 * (column / 16) + 16 * (row % 16) + column % 16;
    }

    SliceRange range_;
    bool ends_rows_, untilized_;
    DataFormat format_;
    uint32_t address_;
};

using TSLICE = TileSlice<>;
