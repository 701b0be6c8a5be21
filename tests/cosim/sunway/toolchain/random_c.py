"""Random C functions whose results the language fixes, given -fwrapv and no contraction."""

import random

INTEGERS = ["char", "short", "int", "long"]
INTEGERS += [f"unsigned {name}" for name in INTEGERS]
FLOATS = ["float", "double"]
VECTORS = {"doublev4": "double", "floatv4": "float", "intv8": "int", "int256": "long"}
LANES = {"doublev4": 4, "floatv4": 4, "intv8": 8, "int256": 4}
LENGTH = 32  # of each array

# The native side has plain versions of what simd.h gives.
PRELUDE = """
#ifdef __waferlab__
#include <simd.h>
#else
typedef double doublev4 __attribute__((ext_vector_type(4)));
typedef float floatv4 __attribute__((ext_vector_type(4)));
typedef int intv8 __attribute__((ext_vector_type(8)));
typedef long int256 __attribute__((ext_vector_type(4)));
#define __thread_local
#define simd_load(v, p) __builtin_memcpy(&v, p, sizeof v)
#define simd_store(v, p) __builtin_memcpy(p, &v, sizeof v)
#define simd_loadu simd_load
#define simd_storeu simd_store
#define simd_vshff(a, b, n) \\
  __builtin_shufflevector(b, a, n % 4, n / 4 % 4, 4 + n / 16 % 4, 4 + n / 64)
#endif
typedef unsigned long word;
struct record { char c; double d; short s[3]; int low : 5; unsigned high : 17; float f; };
static word mix(word h, word x) { return (h ^ x) * 0x100000001b3 + (h >> 29); }
static word bits(double x) {
  union { double d; word w; } u = {x};
  return x != x ? 1 : u.w;
}
static long whole(double x) { return x > -1e15 && x < 1e15 ? (long)x : 7; }
static long quotient(long a, long b) { return b == 0 || b == -1 ? a : a / b + a % b; }
static word ratio(word a, word b) { return b ? a / b ^ a % b : a; }
static __attribute__((noinline)) struct record turned(struct record r, long n, float f) {
  r.s[n & 1] += r.low, r.high ^= n, r.d = r.f - f, r.f = f;
  return r;
}
"""


def program(seed, name):
    """The text of `word name(void)`, which hashes all its variables at the end."""
    return _Writer(seed).function(name)


class _Writer:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        kinds = [*INTEGERS, *FLOATS, *FLOATS, *VECTORS, *VECTORS, *VECTORS]
        self.variables = {f"x{number}": kind for number, kind in enumerate(kinds)}
        self.counters = []

    def pick(self, *choices):
        return self.dice.choice(choices)

    def variable(self, *kinds):
        return self.pick(*(name for name, kind in self.variables.items() if kind in kinds))

    def constant(self, kind):
        if kind in FLOATS:
            return f"({self.dice.uniform(-9, 9):.3f}{'f' * (kind == 'float')})"
        return f"({self.dice.getrandbits(self.pick(2, 7, 12, 31, 62)) * self.pick(1, 1, -1)})"

    def place(self, kinds):
        """A variable, or a part of one, of one of those scalar types."""
        vector = self.pick(*(name for name in VECTORS if VECTORS[name] in kinds))
        index = self.pick(self.dice.randrange(LENGTH), self.variable(*INTEGERS), *self.counters)
        fields = ("r.d", "r.f") if kinds == FLOATS else ("r.c", "r.s[1]", "r.low", "r.high")
        return self.pick(
            self.variable(*kinds),
            self.variable(*kinds),
            f"{vector}s[{index} & {LENGTH - 1}]",
            f"{self.variable(vector)}[{index} & {LANES[vector] - 1}]",
            self.pick(*fields),
        )

    def integer(self, depth):
        if not depth:
            return self.pick(self.constant("long"), *(self.place(INTEGERS) for _ in range(3)))
        a, b = self.integer(depth - 1), self.integer(self.dice.randrange(depth))
        x, y = self.floating(0), self.floating(0)
        return self.pick(
            *(f"({a} {sign} {b})" for sign in "+-*&|^"),
            f"({a} {self.pick('<', '==', '>=', '&&', '||')} {b})",
            f"((word){a} << ({b} & 63))",
            f"({a} >> ({b} & 31))",
            f"{self.pick('quotient', 'ratio')}({a}, {b})",
            f"({a} {self.pick('/', '%')} {self.dice.randrange(2, 999)})",
            f"(({self.pick(*INTEGERS)}){self.pick('~', '-', '!', '')}{a})",
            f"({x} {self.pick('<', '<=', '!=')} {y} ? {a} : {b})",
            f"whole({self.floating(depth - 1)})",
            f"__builtin_popcountl({a})",
            f"(word)((unsigned __int128)(word){a} * (word){b} >> 64)",
        )

    def floating(self, depth):
        if not depth:
            return self.pick(self.constant(self.pick(*FLOATS)), *[self.place(FLOATS)] * 3)
        a, b = self.floating(depth - 1), self.floating(self.dice.randrange(depth))
        return self.pick(
            *(f"({a} {sign} {b})" for sign in "++--*/"),
            f"(({self.pick(*FLOATS)}){self.pick(a, self.integer(0))})",
            f"__builtin_sqrt(__builtin_fabs({a}))",
            f"__builtin_fma({a}, {b}, {self.floating(0)})",
            f"({a} < {b} ? {a} : -{b})",
        )

    def vector(self, kind, depth):
        element = VECTORS[kind]
        scalar = f"({element}){self.floating(0) if element in FLOATS else self.integer(0)}"
        if not depth:
            return self.pick(f"(({kind}){scalar})", *[self.variable(kind)] * 4)
        a, b = self.vector(kind, depth - 1), self.vector(kind, self.dice.randrange(depth))
        order = ", ".join(str(self.dice.randrange(2 * LANES[kind])) for _ in range(LANES[kind]))
        choices = [
            *(f"({a} {sign} {b})" for sign in "+-*"),
            f"({a} {self.pick('+', '*')} {scalar})",
            f"({a} {self.pick('<', '==', '>=')} {b} ? {self.vector(kind, 0)} : -{b})",
            f"__builtin_shufflevector({a}, {b}, {order})",
        ]
        if LANES[kind] == 4:
            other = self.variable("doublev4", "floatv4", "int256") if element in FLOATS else a
            choices += [f"simd_vshff({a}, {b}, {self.dice.randrange(256)})"]
            choices += [f"__builtin_convertvector({other}, {kind})"]
        if element in FLOATS:
            choices += [f"({a} / {b})", f"__builtin_elementwise_fma({a}, {b}, {b})"]
        else:
            choices += [f"({a} {self.pick(*'&|^')} {b})", f"({a} >> ({b} & 31))"]
            choices += [f"({a} / ({b} & 255 | 1))"]
        return self.pick(*choices)

    def accesses(self):
        kind = self.pick(*VECTORS)
        lanes, lines = LANES[kind], []
        base = f"{kind}s + ({self.pick(self.integer(0), *self.counters)} & {lanes})"
        for _ in range(self.dice.randrange(1, 5)):
            loose = self.pick("", "", "u")
            offset = self.dice.randrange(0, LENGTH - 2 * lanes + 1, 1 if loose else lanes)
            access, name = self.pick("load", "store"), self.variable(kind)
            lines.append(f"simd_{access}{loose}({name}, {base} + {offset});")
            lines.append(f"{self.variable(kind)} = {self.vector(kind, self.pick(0, 1))};")
        return "\n".join(lines)

    def statement(self, depth):
        kind, turn = self.pick(*VECTORS), self.dice.randrange(11 if depth else 8)
        if turn < 2:
            return f"{self.place(INTEGERS)} {self.pick('=', '+=', '^=')} {self.integer(3)};"
        if turn == 2:
            return f"{self.place(FLOATS)} {self.pick('=', '+=')} {self.floating(2)};"
        if turn < 5:
            return f"{self.variable(kind)} = {self.vector(kind, 2)};"
        if turn == 5:
            return self.accesses()
        if turn == 6:
            return f"r = turned(r, {self.integer(1)}, {self.floating(1)});"
        if turn == 7:
            return f"h = mix(mix(h, {self.integer(1)}), bits({self.floating(1)}));"
        if turn == 8:
            yes, no = self.block(depth - 1), self.block(depth - 1)
            return f"if ({self.integer(2)} & 1) {yes} else {no}"
        if turn == 9:
            cases = (f"case {n}: {self.statement(0)} {self.pick('break;', '')}" for n in range(6))
            return f"switch ({self.integer(1)} & 7) {{ {' '.join(cases)} }}"
        self.counters.append(name := f"i{depth}")
        leave = f"if (({self.integer(1)} & 7) == 3) {self.pick('break', 'continue')};"
        body = f"{self.block(depth - 1)} {self.pick(leave, '')} {self.statement(0)}"
        self.counters.pop()
        count = self.pick(self.dice.randrange(1, 9), f"({self.integer(0)} & 3)")
        return f"for (int {name} = 0, n = {count}; {name} < n; {name}++) {{ {body} }}"

    def block(self, depth, most=3):
        count = self.dice.randint(most // 2, most)
        return "{\n" + "\n".join(self.statement(depth) for _ in range(count)) + "\n}"

    def function(self, name):
        # The seed comes from memory, so that the optimiser cannot work out the result.
        lines = [f"word {name}(void) {{", f"volatile word seed = {self.dice.getrandbits(60)};"]
        lines += ["word h = seed;", "struct record r = {h, 1.5, {1, 2, 3}, 4, 5, 6};"]
        ending = ["h = mix(mix(mix(h, r.c + r.s[0] + r.s[1] + r.low), r.high), bits(r.d + r.f));"]

        def declare(declaration, place, element, count):
            draw = "(short)(h >> 20) / 64.0" if element in FLOATS else "h >> 9"
            each = f"for (int i = 0; i < {count}; i++)"
            lines.append(f"{declaration}; {each} h = mix(h, i + 1), {place} = {draw};")
            ending.append(f"{each} h = mix(h, {'bits' * (element in FLOATS)}({place}));")

        for variable, kind in self.variables.items():
            place = variable + "[i]" * (kind in VECTORS)
            declare(f"{kind} {variable}", place, VECTORS.get(kind, kind), LANES.get(kind, 1))
        for kind, element in VECTORS.items():
            storage = self.pick("", "", "static __thread_local")
            declare(f"{storage} {element} {kind}s[{LENGTH}]", f"{kind}s[i]", element, LENGTH)
        return "\n".join([*lines, self.block(2, most=30), *ending, "return h;", "}\n"])
