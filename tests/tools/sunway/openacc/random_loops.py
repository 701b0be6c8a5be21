"""Draws C programs whose parallel loops have no races, so that any order gives one answer."""

from dataclasses import dataclass
from random import Random

TYPES = "char", "short", "int", "int", "long", "double", "float"
LDM_BYTES = 64 << 10


@dataclass
class Loop:
    name: str
    low: int
    high: int
    header: str


def draw_loop(random, name, longest):
    low, step = random.randint(0, 2), random.choice([1, 1, 1, 1, 1, 1, 2, 3])
    high = low + random.randint(0, longest)
    first, last = (f"{value} + zero" if random.random() < 0.7 else value for value in (low, high))
    header = random.choice(
        [
            f"{name} = {first}; {name} <= {last}; {name} += {step}",
            f"{name} = {first}; {name} < {last} + 1; {name} = {name} + {step}",
            f"{name} = {last}; {name} >= {first}; {name} -= {step}",
        ]
    )
    return Loop(name, low, high, f"for ({random.choice(['int ', 'long ', ''])}{header})")


class Array:
    """Each dimension has a factor for each loop, and room for a halo of one."""

    def __init__(self, random, name, dimensions):
        self.name, self.dimensions, self.type = name, dimensions, random.choice(TYPES)
        self.extents = [
            3 + random.randint(0, 1) + sum(abs(factor) * loop.high for loop, factor in terms)
            for terms in dimensions
        ]
        self.style = random.choice(["rows", "rows", "flat", "flat by variables"])

    def at(self, offsets):
        subscripts = [
            " + ".join(
                [
                    *(f"{factor} * {loop.name}" for loop, factor in terms),
                    str(
                        1
                        + offset
                        + sum(-factor * loop.high for loop, factor in terms if factor < 0)
                    ),
                ]
            )
            for terms, offset in zip(self.dimensions, offsets, strict=True)
        ]
        if self.style == "rows":
            return self.name + "".join(f"[{each}]" for each in subscripts)
        index = subscripts[0]
        for subscript, extent in zip(subscripts[1:], self.extents[1:], strict=True):
            index = f"({index}) * ({extent}{' + zero' * (self.style != 'flat')}) + {subscript}"
        return f"{self.name}[{index}]"

    def near(self, random):
        return self.at([random.choice([-1, 0, 0, 1]) for _ in self.dimensions])

    def declaration(self):
        extents = map(str, self.extents)
        shape = "][".join(extents) if self.style == "rows" else " * ".join(extents)
        return f"static {self.type} {self.name}[{shape}] ALIGNED;"


def draw_case(random, name):
    depth = random.choice([1, 2, 2, 2, 3])
    loops = [draw_loop(random, each, (0, 60, 12, 4)[depth]) for each in "ijk"[:depth]]
    shared = random.randint(1, depth)

    def factor():
        return random.choice([1, 1, 1, 1, 1, -1, -1, 2 if depth < 3 else 1])

    # Each shared loop has a dimension of its own in what is written.
    owners = loops[:shared] + [each for each in loops[shared:] if random.random() < 0.7]
    out = Array(random, "out", [[(each, factor())] for each in random.sample(owners, len(owners))])
    inputs = [
        Array(
            random,
            each,
            [
                [
                    (loop, factor())
                    for loop in random.sample(loops, random.choice([1, 1, 1, 0, min(2, depth)]))
                ]
                for _ in range(random.randint(1, min(depth, 2)))
            ],
        )
        for each in "ab"
    ]
    value = " + ".join(random.choice(inputs).near(random) for _ in range(3))
    operator = "=" if len(owners) == depth and random.random() < 0.7 else "+="
    body = f"{out.at([0] * len(owners))} {operator} (int)({value}) & 3;"
    if random.random() < 0.3:
        body = f"if ({inputs[0].near(random)} > 2) {body}"
    body = f"{{ hog[0] = 1; {body} }}"
    headers, last = [each.header for each in loops], loops[-1]
    if shared < depth and random.random() < 0.3:
        limit = (
            f"i - {loops[0].high} + {last.high}"
            if random.random() < 0.6
            else f"i % {last.high + 1}"
        )
        headers[-1] = f"for ({last.name} = {last.low}; {last.name} <= {limit}; {last.name}++)"
    if shared < depth and random.random() < 0.5:
        before, tile = random.choice(["", "hog[0] = 0;"]), random.randint(1, 5)
        headers[shared] = f"{{ {before}\n#pragma acc loop tile({tile})\n{headers[shared]}"
        body += "}"
    clauses = f"collapse({shared})"
    if random.random() < 0.5:
        clauses = f"tile({', '.join(random.choice('*12357') for _ in range(shared))})"
    # What `hog` leaves of the LDM is often too little for whole rows.
    hog = 1 if random.random() < 0.3 else LDM_BYTES - 8600 - random.randint(0, 600)
    arrays = [out, *inputs]
    return "\n".join(
        [
            f"void {name}(int zero, char *hog) {{",
            "int i, j, k;",
            *(each.declaration() for each in arrays),
            *(f"FILL({each.name}, {each.type}, {random.randrange(32)});" for each in arrays),
            f"#pragma acc parallel loop {clauses} copyin(a, b) copyout(out) private(hog[0:{hog}])",
            *headers,
            body,
            "SHOW(out);\n}",
        ]
    )


def draw_program(seed, cases):
    random, names = Random(seed), [f"case{number}" for number in range(cases)]
    calls = "".join(f"{name}(argc - 1, hog);\n" for name in names)
    return "\n".join(
        [
            '#include "check.h"',
            *(draw_case(random, name) for name in names),
            f"int main(int argc, char **argv) {{\nchar hog[1];\n{calls}return 0;\n}}\n",
        ]
    )
