"""Folders of inputs, and the commands as a user runs them."""

import os
import subprocess
import sys
from pathlib import Path

from build_kit import CLANGS, run

OPTBENCH = Path(sys.executable).with_name("optbench")
COMPILERS = {"g++": "g++", "clang": CLANGS[0].cxx}
STRICT = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wconversion", "-Wshadow"]

# Prints every input as a line of hexadecimal: name, bytes and words.
DUMP = r"""
#include <cstdio>
#include "inputs.h"

static void Print(std::string_view text) {
  for (const char c : text) std::printf("%02x", static_cast<unsigned char>(c));
  std::printf(" ");
}

int main() {
  for (const optbench::Input& input : optbench::kInputs) {
    if (optbench::FindInput(input.name) != &input) return 1;
    if (reinterpret_cast<std::uintptr_t>(input.bytes.data()) % 8 != 0) return 2;
    if (input.bytes.data()[input.bytes.size()] || input.name.data()[input.name.size()]) return 3;
    Print(input.name);
    Print(input.bytes);
    for (const std::uint32_t word : input.words) std::printf("%x,", word);
    std::printf("\n");
  }
}
"""


def optbench(*words, status=0, **options):
    done = subprocess.run(
        [OPTBENCH, *words], capture_output=True, text=True, errors="replace", **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = folder / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def dumped(executable):
    """The (name, bytes, words) of each input in a build of DUMP."""
    rows = [line.split(" ") for line in run(executable).splitlines()]
    return [
        (bytes.fromhex(name), bytes.fromhex(data), [int(w, 16) for w in words.split(",")[:-1]])
        for name, data, words in rows
    ]


def compiled(folder, compiler, *flags):
    """What a program sees of `folder`/inputs.h."""
    (folder / "dump.cpp").write_text(DUMP)
    run(compiler, *STRICT, *flags, "dump.cpp", "-o", "dump", cwd=folder)
    return dumped(folder / "dump")
