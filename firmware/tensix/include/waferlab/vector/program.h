// Builds a program for the vector unit while the kernel is being compiled.
#pragma once

namespace waferlab::vector {

class Program;

// An operand: a constant, a word that the math core supplies as it runs, or an earlier result.
struct Value {
    enum class Kind : uint8_t { Absent, Constant, Argument, Result };

    Kind kind = Kind::Absent;
    uint32_t number = 0;  // the constant's bits, or which argument or instruction
    Program* program = nullptr;

    static constexpr Value constant(uint32_t bits) { return {Kind::Constant, bits}; }
    constexpr bool needs_immediate() const {
        return kind == Kind::Constant || kind == Kind::Argument;
    }
};

// The fields of one DEFINE. If `is_argument`, then `value` says which argument stands there.
struct Definition {
    uint32_t fields, value;
    bool is_argument;
};

struct Code {
    Definition definitions[vector_program]{};
    uint32_t size = 0;
};

class Program {
public:
    const bool precise;  // whether results should have the accuracy of f32, or only that of BF16

    constexpr explicit Program(bool precise) : precise(precise) {}

    constexpr Value argument(uint32_t number) { return {Value::Kind::Argument, number, this}; }

    // An instruction has one immediate. The last such operand gets it, and others need registers.
    constexpr Value add(Function function, Value a = {}, Value b = {}, Value c = {},
                        uint32_t negations = 0) {
        Step step{.function = function, .fields = negations, .operands = {a, b, c}};
        for (const bool may_be_shared : {false, true}) {
            for (int place = 2; place >= 0; --place) {
                Value& operand = step.operands[place];
                if (!operand.needs_immediate() || (shared(operand) && !may_be_shared)) continue;
                if (step.value.kind == Value::Kind::Absent) {
                    step.value = std::exchange(operand, {});
                    step.fields |= define_field::immediate(place + 1);
                } else {
                    operand = in_register(operand);
                }
            }
        }
        return append(step);
    }

    constexpr Value load(Value tile) { return append({.function = Function::Load, .value = tile}); }

    // Ends the program with a store.
    constexpr Code finish(Function store, Value result, Value tile) {
        append({.function = store, .value = tile, .operands = {in_register(result)}});
        find_last_readers();
        return encode();
    }

private:
    struct Step {
        Function function{};
        uint32_t fields = 0;
        Value value{}, operands[3]{};
        uint32_t last_reader = 0, destination = 0;
    };

    Step steps[vector_program]{};
    uint32_t size = 0;
    Value zero, one;

    constexpr Value append(const Step& step) {
        steps[size] = step;
        return {Value::Kind::Result, size++, this};
    }

    // A product needs a zero to add, and a sum a one to multiply by, so those keep their registers.
    constexpr Value* shared(Value value) {
        if (value.kind != Value::Kind::Constant) return nullptr;
        if (value.number == 0) return &zero;
        return value.number == std::bit_cast<uint32_t>(1.0f) ? &one : nullptr;
    }

    // No instruction loads a constant, so it is made from a register that has been cleared.
    constexpr Value in_register(Value value) {
        if (!value.needs_immediate()) return value;
        if (zero.kind == Value::Kind::Absent) {
            const Value any = size ? Value{Value::Kind::Result, size - 1} : add(Function::Index);
            zero = add(Function::Xor, any, any);
        }
        Value* const kept = shared(value);
        if (!kept) return add(Function::Or, zero, value);
        if (kept->kind == Value::Kind::Absent) *kept = add(Function::Or, zero, value);
        return *kept;
    }

    constexpr bool is_needed(uint32_t index) const {
        return index == size - 1 || steps[index].last_reader;
    }

    constexpr void find_last_readers() {
        for (uint32_t index = size; index--;) {
            if (!is_needed(index)) continue;
            for (const Value& operand : steps[index].operands) {
                if (operand.kind != Value::Kind::Result) continue;
                uint32_t& reader = steps[operand.number].last_reader;
                if (!reader) reader = index;
            }
        }
    }

    static void out_of_registers();  // is not constexpr, so a call stops the compiler

    constexpr Code encode() {
        constexpr Field places[] = {define_field::a, define_field::b, define_field::c};
        Code code;
        uint32_t free = (1u << vector_registers) - 1;
        for (uint32_t index = 0; index < size; ++index) {
            if (!is_needed(index)) continue;
            Step& step = steps[index];
            for (int place = 0; place < 3; ++place) {
                if (step.operands[place].kind != Value::Kind::Result) continue;
                const Step& source = steps[step.operands[place].number];
                step.fields |= places[place](source.destination);
                if (source.last_reader == index) free |= 1u << source.destination;
            }
            if (!free) out_of_registers();
            step.destination = __builtin_ctz(free);
            free &= free - 1;
            step.fields |=
                define_field::function(step.function) | define_field::d(step.destination);
            code.definitions[code.size++] = {step.fields, step.value.number,
                                             step.value.kind == Value::Kind::Argument};
        }
        return code;
    }
};

// Adds an instruction to the program that its operands belong to.
constexpr Value emit(Function function, Value a, Value b = {}, Value c = {},
                     uint64_t negations = 0) {
    Program* const program = a.program ? a.program : b.program ? b.program : c.program;
    return program->add(function, a, b, c, negations);
}

}  // namespace waferlab::vector
