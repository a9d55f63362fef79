"""`explain` names the functions without counters that a case calls, and who calls them."""

from build_kit import build

from compiler_opt import explain, measure
from compiler_opt.cli.main import main

MAIN = """
#include <unistd.h>
void in_library(void);
__attribute__((noinline)) void often(int n) { while (n--) getpid(); }
__attribute__((noinline)) void maybe(int n) { if (n) getpid(); }
int main(int count, char** words) { often(ROUNDS), maybe(count), in_library(); }
"""
LIBRARY = "#include <unistd.h>\nvoid in_library(void) { getuid(); }"


def test_callees_and_their_callers(tmp_path, capsys):
    (tmp_path / "main.c").write_text(MAIN)
    (tmp_path / "library.c").write_text(LIBRARY)
    library = build(tmp_path / "libours.so", [tmp_path / "library.c"], ["-O2"], ["-shared"])
    for name, rounds in (("base", 5), ("exp", 9)):
        flags = ["-O2", f"-DROUNDS={rounds}"]
        program = build(tmp_path / name / "app", [tmp_path / "main.c"], flags, [library])
        measure(program, tmp_path / f"{name}.json", counters=["loads"], repetitions=1)

    data = explain(tmp_path, "app", counters=["external_calls"]).data

    def calls(rows):
        return [(row["function"], row["base"], row["exp"]) for row in rows]

    assert calls(data["counters"][0]["functions"]) == [("often", 5, 9)]
    assert calls(data["callees"]) == [("getpid", 6, 10), ("getuid", 1, 1)]
    assert calls(data["callees"][0]["callers"]) == [("often", 5, 9), ("maybe", 1, 1)]
    assert explain(tmp_path, "app").data["callees"] == []

    capsys.readouterr()
    assert main(["explain", str(tmp_path), "app", "--counters=external_calls"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    at = lines.index("+4 6 10 getpid")
    assert lines[at + 1] == "+4 5 9 <- often [main.c]"
