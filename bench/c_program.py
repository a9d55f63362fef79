"""Generates a C program that makes the register allocator evict about as often as SQLite does."""

import random
from pathlib import Path

_FILES = 2
_FUNCTIONS = 45  # In each file.
_LIVE_VALUES = (1, 1, 2, 2, 2, 3, 3, 4, 6)  # Most functions fit in the registers.


def write_project(folder: Path) -> Path:
    """A CMake project with the target `program`."""
    chance = random.Random(1)
    folder.mkdir()
    sources = {"main.c": "long helper(long x) { return x; }\nint main(void) {}\n"}
    for file in range(_FILES):
        functions = (_function(f"f{file}_{n}", chance) for n in range(_FUNCTIONS))
        sources[f"part{file}.c"] = "long helper(long);\n" + "\n".join(functions)
    for name, text in sources.items():
        (folder / name).write_text(text)
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(program C)\n"
        f"add_executable(program {' '.join(sources)})\n"
    )
    return folder


def _function(name: str, chance: random.Random) -> str:
    values = [f"v{i}" for i in range(chance.choice(_LIVE_VALUES))]

    def statement() -> str:
        a, b, c = chance.choices(values, k=3)
        k = chance.randrange(2, 60)
        return chance.choice(
            [
                f"{a} += {b} * {k} ^ data[{c} & 63];",
                f"if ({a} > {b} + {k}) {c} ^= helper({a});",
                f"data[{k}] += {a} >> 3 | {b};",
                f"if (data[{k}] == {a}) return {b};",
                f"for (long j = 0; j < n; ++j) {a} = {a} * {k} + data[j];",
            ]
        )

    return "\n".join(
        [
            f"long {name}(long* data, long n) {{",
            *(f"  long {value} = data[{i}];" for i, value in enumerate(values)),
            "  for (long i = 0; i < n; ++i) {",
            *(f"    {statement()}" for _ in range(12)),
            "  }",
            f"  return {' + '.join(values)};",
            "}",
        ]
    )
