"""What earlier runs left in the cache never changes the code that a later one measures."""

import pytest
from build_kit import build

import compiler_opt
from compiler_opt.errors import UsageError

# Alignment makes a megabyte of code that never runs, and costs no time to compile.
UNUSED = "".join(f"[[gnu::aligned(65536)]] int Unused{i}() {{ return {i}; }}\n" for i in range(16))
# Its count depends on where the heap starts, and so on the size of all the code.
HASHES_POINTERS = """
static void* slots[1024];
int main() {
  for (int i = 0; i < 800; i++) {
    void* node = new char[24 + i % 5 * 16];
    auto bits = reinterpret_cast<unsigned long>(node);
    unsigned at = bits >> 4 ^ bits >> 9 ^ bits >> 14;
    while (slots[at % 1024]) at++;
    slots[at % 1024] = node;
  }
}
"""
CONFIG = """
counters = ["instructions"]
record_code_size = false
measure_same_code = true
suite = {kind = "commands", source = ".", commands = [{target = "p"}]}
variants.base = {}
"""
TWIN = 'variants.twin.flags = ["-mllvm", "-regalloc=greedy"]'  # Which is the default.


def test_a_program_that_hashes_pointers_counts_as_in_its_first_build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.cpp").write_text(UNUSED + HASHES_POINTERS)
    (tmp_path / "CMakeLists.txt").write_text("project(p CXX)\nadd_executable(p p.cpp)\n")
    (tmp_path / "x.toml").write_text(CONFIG)
    first = compiler_opt.run("x.toml", "out")["base"]
    (tmp_path / "x.toml").write_text(CONFIG + TWIN)
    second = compiler_opt.run("x.toml", "out")["twin"]
    assert set(second["instructions"]) == set(first["instructions"])


def test_an_executable_with_traps_for_unexecuted_code_is_refused(tmp_path):
    (source := tmp_path / "p.c").write_text(
        'const char* why = "optbench: this build leaves out code that its cases had not run.";\n'
        "int main(void) {}"
    )
    with pytest.raises(UsageError, match="Build it again"):
        compiler_opt.measure(build(tmp_path / "p", [source]), counters=["instructions"])
