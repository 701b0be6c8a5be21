"""Seeded random CSL functions over every scalar type. They always end, and never divide by 0."""

import random

INTEGERS = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64")
FLOATS = ("h16", "f32")  # h16 is the program's 16-bit float
TYPES = INTEGERS + FLOATS
WORDS = 2 * len(TYPES)  # of the function's argument, and of its result
_CORNERS = (0, 1, 2**15, 2**16 - 1, 2**31, 2**31 - 1, 2**32 - 1, 0x3F803C00, 0x7F807C00, 0x4F000080)
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def bits(type_):
    return int(type_.lstrip("fhiu"))


def random_words(rng):
    return [
        rng.choice(_CORNERS) if rng.random() < 0.3 else rng.getrandbits(32) for _ in range(WORDS)
    ]


class Writer:
    """A variable is named after its type, as `v_u8` is. `table` holds four i32."""

    def __init__(self, seed):
        self.rng, self.names = random.Random(seed), 0

    def function(self):
        """`fn f(words: [WORDS]u32) [WORDS]u32`."""
        loads, stores = [], []
        for at, type_ in enumerate(TYPES):
            unsigned, low, high = f"u{bits(type_)}", f"words[{2 * at}]", f"words[{2 * at + 1}]"
            joined = f"@as({unsigned}, @as(u64, {high}) << 32 | {low})"
            loads.append(f"var v_{type_} = @bitcast({type_}, {joined});")
            # Which NaN comes out is left open.
            plain = f"@as(u64, if (v_{type_} != v_{type_}) 1 else @bitcast({unsigned}, v_{type_}))"
            stores += [f"@as(u32, {plain})", f"@as(u32, {plain} >> 32)"]
        body = [self.statement(2) for _ in range(8)]
        return "\n".join(
            [
                "const h16 = @fp16();",
                f"fn f(words: [{WORDS}]u32) [{WORDS}]u32 {{",
                *loads,
                "var table = @constants([4]i32, v_i32);",
                *body,
                "for (table) |each| { v_i32 = 3 * v_i32 + each; }",
                f"return [{WORDS}]u32{{{', '.join(stores)}}};",
                "}",
            ]
        )

    def statement(self, depth, labels=()):
        rng, kind = self.rng, self.rng.randrange(10 if depth else 5)
        if kind < 3:
            type_ = rng.choice(TYPES)
            symbol = rng.choice("+^-" if type_ in INTEGERS else ("", "+", "*"))
            return f"v_{type_} {symbol}= {self.expression(type_, 3)};"
        if kind == 3 or (kind == 4 and not labels):
            return f"table[{self.expression('u8', 1)} % 4] += {self.expression('i32', 2)};"
        if kind == 4:
            jump = rng.choice(("break", "continue"))
            return f"if ({self.condition(1)}) {jump} :{rng.choice(labels)};"
        self.names += 1
        label, counter = f"loop{self.names}", f"n{self.names}"

        def block(*more):
            return " ".join(self.statement(depth - 1, (*labels, *more)) for _ in range(2))

        if kind < 7:
            return f"if ({self.condition(2)}) {{ {block()} }} else {{ {block()} }}"
        if kind == 7:
            arms = f"0, 2 => {{ {block()} }}, -1 => {{ {block()} }}, else => {{}}"
            return f"switch ({self.expression('i16', 1)} % 3) {{ {arms} }}"
        if kind == 8:
            span = f"@range(i8, v_i8 % 4, {rng.randint(-4, 4)}, {rng.choice((-2, -1, 1, 3))})"
            return f"{label}: for ({span}) |{counter}| {{ v_i16 += {counter}; {block(label)} }}"
        head = f"{label}: while ({counter} < v_u8 % 4 and {counter} < 3) : ({counter} += 1)"
        return f"{{ var {counter}: u8 = 0; {head} {{ {block(label)} }} }}"

    def condition(self, depth):
        rng = self.rng
        if depth and rng.random() < 0.4:
            joiner = rng.choice(("and", "or", "and !"))
            return f"({self.condition(depth - 1)} {joiner} {self.condition(depth - 1)})"
        type_ = rng.choice(TYPES)
        left, right = self.expression(type_, depth), self.expression(type_, depth)
        return f"({left} {rng.choice(_COMPARISONS)} {right})"

    def expression(self, type_, depth):
        rng = self.rng
        if not depth:
            return f"v_{type_}" if rng.random() < 0.75 else self.literal(type_)
        left, right = self.expression(type_, depth - 1), self.expression(type_, depth - 1)
        choices = [
            f"({left} {rng.choice('+-*')} {right})",
            f"({left} {rng.choice('+-*')} {right})",
            f"@as({type_}, {self.expression(rng.choice(TYPES), depth - 1)})",
            f"(-{left})",
        ]
        if type_ in FLOATS:
            choices.append(f"({left} / {right})")
        else:
            count = rng.choice(("v_u8", "(v_u16 % 40)", str(rng.randrange(66))))
            choices += [
                f"({left} {rng.choice('&|^')} ~{right})",
                f"({left} {rng.choice('/%')} ({right} | 1))",
                f"({left} {rng.choice(('<<', '>>'))} {count})",
            ]
        if rng.random() < 0.1:
            return f"(if {self.condition(depth - 1)} {left} else {right})"
        return rng.choice(choices)

    def literal(self, type_):
        rng = self.rng
        number = rng.uniform(-9, 9) if type_ in FLOATS else rng.getrandbits(rng.choice((3, 64)))
        return f"@as({type_}, {number})"
