"""Seeded random CSL functions that copy, alias, pass and return arrays and structs."""

import random

from tests.firmware.csl.scalar_programs import WORDS

DECLARATIONS = """
const Bits = packed struct { low: u3, flag: bool, rest: i13, wide: u50 };
const Pair = struct { small: u8, row: [3]u16, bits: Bits };
const Box = struct { pairs: [2]Pair, word: u32, row: [3]u16 };
"""
# Each type's parts, by their types. `?` stands for an index.
_PARTS = {
    "Box": {".pairs": "[2]Pair", ".word": "u32", ".row": "[3]u16"},
    "[2]Pair": {"[? % 2]": "Pair"},
    "Pair": {".small": "u8", ".row": "[3]u16", ".bits": "Bits"},
    "[3]u16": {"[? % 3]": "u16"},
    "Bits": {".low": "u3", ".rest": "i13", ".wide": "u50", ".flag": "bool"},
}
_NUMBERS = ("u8", "u16", "u32", "u3", "i13", "u50")
_TYPES = (*_PARTS, *_NUMBERS)
_HELPERS = 3


class Writer:
    """`roots` are the names in reach, each with its type and whether it can be assigned to."""

    def __init__(self, seed):
        self.rng, self.names, self.helpers = random.Random(seed), 0, []

    def function(self):
        """`fn f(words: [WORDS]u32) [WORDS]u32`, after its helpers, which take what `box` holds."""
        helpers = [self.helper(f"helper{at}") for at in range(_HELPERS)]
        words = [(f"words[{at}]", "u32", False) for at in range(WORDS)]
        roots = [("box.*", "Box", True), ("other", "Box", True), *words[:2]]
        return f"""{DECLARATIONS} {"".join(helpers)}
fn digest(box: Box) u32 {{
  var sum = box.word;
  for (box.row) |each| sum = 31 * sum + each;
  for (box.pairs) |pair| {{
    for (pair.row) |each| sum = 31 * sum + each;
    sum = 31 * sum + pair.small + @as(u32, @bitcast(u67, pair.bits) % 4294967291);
  }}
  return sum;
}}
fn f(words: [{WORDS}]u32) [{WORDS}]u32 {{
  var own = {self.literal("Box", words)};
  var other = {self.literal("Box", words)};
  const box = &own;
  var result = words;
  {self.block(roots, 2, 8)}
  result[0] = digest(own);
  result[1] = digest(other);
  return result;
}}"""

    def helper(self, name):
        given, result = self.rng.choice(tuple(_PARTS)), self.rng.choice(_TYPES)
        roots = [("box.*", "Box", True), ("given", given, False)]
        inlining = self.rng.choice(("", "inline", "noinline"))
        early = f"if ({self.value('bool', roots, 1)}) return {self.value(result, roots, 1)};"
        body = f"{self.block(roots, 1, 2)} {early} return {self.value(result, roots, 1)};"
        self.helpers.append((name, given, result))
        return f"{inlining} fn {name}(given: {given}, box: *Box) {result} {{ {body} }}\n"

    def block(self, roots, depth, count=2):
        """Names that it declares are added to `roots`."""
        return "\n".join(self.statement(roots, depth) for _ in range(count))

    def statement(self, roots, depth):
        rng, kind = self.rng, self.rng.randrange(8 if depth else 6)
        type_ = rng.choice(_TYPES)
        self.names += 1
        name = f"v{self.names}"
        if kind < 3:
            return f"{self.place(type_, roots, True)} = {self.value(type_, roots, 2)};"
        if kind < 5:
            keyword, value = rng.choice(("var", "const")), self.value(type_, roots, 2)
            roots.append((name, type_, keyword == "var"))
            return f"{keyword} {name}: {type_} = {value};"
        if kind == 5:
            place = self.place(type_ := rng.choice(tuple(_PARTS)), roots, True)
            roots.append((f"{name}.*", type_, True))
            return f"const {name} = &{place};"
        if kind == 6:
            arms = (self.block([*roots], depth - 1) for _ in range(2))
            return f"if ({self.value('bool', roots, 1)}) {{ {' } else { '.join(arms)} }}"
        body = self.block([*roots, (name, "Pair", False)], depth - 1)
        return f"for ({self.value('[2]Pair', roots, 1)}) |{name}| {{ {body} }}"

    def place(self, wanted, roots, assignable=False):
        found = []
        pending = [(text, type_) for text, type_, is_var in roots if is_var or not assignable]
        while pending:
            text, type_ = pending.pop()
            found += [text] * (type_ == wanted)
            pending += [(text + step, part) for step, part in _PARTS.get(type_, {}).items()]
        indices = ("0", "1", "box.word", "box.row[1]")
        first, *rest = self.rng.choice(found).split("?")
        return first + "".join(self.rng.choice(indices) + each for each in rest)

    def value(self, type_, roots, depth):
        rng, kind = self.rng, self.rng.randrange(6 if depth else 1)
        calls = [each for each in self.helpers if each[2] == type_]
        if kind == 1:
            condition, *arms = (self.value(t, roots, depth - 1) for t in ("bool", type_, type_))
            return f"(if ({condition}) {' else '.join(arms)})"
        if kind in (2, 3) and calls:
            name, given, _ = rng.choice(calls)
            return f"{name}({self.value(given, roots, depth - 1)}, box)"
        if kind == 4 and type_ in _PARTS:
            return self.braces(type_, lambda part: self.value(part, roots, depth - 1))
        if kind and type_ in _NUMBERS:
            other = self.value(rng.choice(_NUMBERS), roots, depth - 1)
            return f"({self.value(type_, roots, depth - 1)} + @as({type_}, {other}) + 1)"
        return self.place(type_, roots)

    def literal(self, type_, words):
        if type_ in _PARTS:
            return self.braces(type_, lambda part: self.literal(part, words))
        return f"@as({type_}, {self.rng.choice(words)[0]} {'% 2' if type_ == 'bool' else '/ 3'})"

    def braces(self, type_, write):
        if type_.startswith("["):
            return f"{type_}{{{', '.join(write(type_[3:]) for _ in range(int(type_[1])))}}}"
        fields = (f"{step} = {write(part)}" for step, part in _PARTS[type_].items())
        return f"{type_}{{{', '.join(fields)}}}"
