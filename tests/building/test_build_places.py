"""Nothing in a build's path tells a program which variant it is."""

import pytest
from experiment_kit import run_here

from compiler_opt.support.build_dirs import MARKER, alias

# Its work depends on the length and the letters of all that it can see of its place.
NOSY = """
#include <unistd.h>
char text[4096];
volatile int sum;
// Inlined and unrolled, it would also depend on the order of the letters.
__attribute__((noinline))
void look(const char* s) { for (; *s; ++s) for (int i = 0; i < *s; ++i) ++sum; }
int main(int argc, char** argv) {
  look(argv[0]), look(argv[1]), look(__FILE__), look(getcwd(text, sizeof text));
  if (readlink("/proc/self/exe", text, sizeof text) > 0) look(text);
}
"""


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "main.c").write_text(NOSY)
    (tmp_path / "src" / "CMakeLists.txt").write_text(
        "project(p C)\nconfigure_file(main.c new.c)\nadd_executable(app ${CMAKE_BINARY_DIR}/new.c)"
    )
    return {"kind": "cmake", "source": "src", "targets": ["app"], "arguments": ["{build}"]}


def test_names_do_not_move_counts_and_an_old_build_gives_way(tmp_path, suite, capsys):
    old = tmp_path / "out" / "builds" / "a-instrumented"
    (old / MARKER).mkdir(parents=True)
    (old.parent / MARKER).mkdir()
    variants = {"a": {}, "a-much-longer-name": {}}
    results = run_here(tmp_path, suite=suite, variants=variants, measure_same_code=True)
    assert len({each.benchmarks[0]["instructions"] for each in results.values()}) == 1
    assert old.is_symlink()
    assert (old / "app").is_file()
    assert "unlike lengths" not in capsys.readouterr().err


def test_named_paths_of_unlike_lengths_draw_a_warning(tmp_path, suite, capsys):
    variants = {"a": {"build_path": "short"}, "b": {"build_path": "not so short"}}
    run_here(tmp_path, suite=suite, variants=variants)
    assert "unlike lengths" in capsys.readouterr().err


def test_aliases_are_distinct_orders_of_the_same_letters():
    aliases = {alias(f"variant {n}") for n in range(500)}
    assert len(aliases) == 500
    assert len({"".join(sorted(each)) for each in aliases}) == 1
    assert alias("base") == "vwrgqjnkmhzp"  # Or every stored build would be made again.
