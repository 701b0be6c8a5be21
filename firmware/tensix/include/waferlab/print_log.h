// Putting values in the log that the host prints. firmware/tensix/print_log.py gives its format.
#pragma once

#include "waferlab/instructions.h"

extern "C" {

extern const char waferlab_constants[], waferlab_constants_end[];

inline volatile struct WaferlabPrintLog {
    uint32_t count, records[waferlab::print_records][2];
} waferlab_print_log;
}

namespace waferlab::printing {

#ifdef FORCE_DPRINT_OFF
WAFERLAB_API void log(Record, uint32_t = 0) {}
WAFERLAB_API void log_text(const volatile char*) {}
#else
__attribute__((noinline, nodebug)) inline void log(Record record, uint32_t value = 0) {
    const uint32_t count = waferlab_print_log.count, slot = count % print_records;
    if (count && !slot) instruction::host();
    waferlab_print_log.records[slot][0] = static_cast<uint32_t>(record);
    waferlab_print_log.records[slot][1] = value;
    waferlab_print_log.count = count + 1;
}

__attribute__((noinline, nodebug)) inline void log_text(const volatile char* text) {
    const uint32_t address = address_of(text);
    if (address >= address_of(waferlab_constants) && address < address_of(waferlab_constants_end)) {
        return log(Record::Text, address);
    }
    do log(Record::Letter, uint8_t(*text));
    while (*text++);
}
#endif

WAFERLAB_API void log_wide(Record record, uint64_t value) {
    log(Record::High, value >> 32);
    log(record, value);
}

// A type of ours prints itself with a member `print`.
template <typename T>
WAFERLAB_API void put(T value) {
    if constexpr (requires { value.print(); }) {
        value.print();
    } else if constexpr (std::is_enum_v<T>) {
        put(+static_cast<std::underlying_type_t<T>>(value));
    } else if constexpr (std::is_same_v<T, bool>) {
        log(Record::Boolean, value);
    } else if constexpr (std::is_same_v<T, char>) {
        log(Record::Character, value);
    } else if constexpr (std::is_integral_v<T>) {
        constexpr Record record = std::is_signed_v<T> ? Record::Signed : Record::Unsigned;
        sizeof(T) > 4 ? log_wide(record, value) : log(record, value);
    } else if constexpr (std::is_same_v<T, float>) {
        log(Record::Float, __builtin_bit_cast(uint32_t, value));
    } else if constexpr (std::is_same_v<T, double>) {
        log_wide(Record::Double, __builtin_bit_cast(uint64_t, value));
    } else if constexpr (std::is_convertible_v<T, const volatile char*>) {
        log_text(value);
    } else if constexpr (std::is_pointer_v<T>) {
        log(Record::Pointer, address_of(value));
    } else {
        static_assert(sizeof(T) == 0, "DPRINT cannot print a value of this type");
    }
}

struct Stream {
    WAFERLAB_API Stream operator<<(auto value) const {
        put(value);
        return {};
    }
};

// Takes a format and its values from a list with commas. A stream in that list has done its work.
class Formatted {
public:
    WAFERLAB_API Formatted&& operator,(Stream) && { return static_cast<Formatted&&>(*this); }
    WAFERLAB_API Formatted&& operator,(auto value) && {
        if (!begun_) log(Record::Format);
        begun_ = true;
        put(value);
        return static_cast<Formatted&&>(*this);
    }
    WAFERLAB_API ~Formatted() {
        if (begun_) log(Record::End);
    }

private:
    bool begun_ = false;
};

template <Record record, uint32_t preset = 0>
struct Setting {
    uint32_t value;
    WAFERLAB_API explicit Setting(uint32_t value = preset) : value(value) {}
    WAFERLAB_API void print() const { log(record, value); }
};

template <typename T>
struct Converted {
    T value;
    WAFERLAB_API explicit Converted(T value) : value(value) {}
    WAFERLAB_API void print() const { put(value); }
};

}  // namespace waferlab::printing
