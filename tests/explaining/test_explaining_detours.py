"""A branch that the rewriter diverts is listed as the compiler wrote it."""

import pytest
from build_kit import AARCH64, build

from compiler_opt import explain, measure

X86 = ".Lagain: cmp $2, %edi; je toupper@PLT; dec %edi; jnz .Lagain; ret"
ARM = ".Lagain: cmp w0, #2; b.eq toupper; subs w0, w0, #1; b.ne .Lagain; ret"
SOURCE = """
__asm__(".text; .type down, @function; down: %s");
void down(int);
int main(void) { down(ROUNDS), down(1); }
"""


@pytest.mark.parametrize(
    ("target", "code"), [("--target=x86_64-linux-gnu", X86), (AARCH64, ARM)], ids=["x86", "arm"]
)
def test_a_conditional_tail_call_in_a_loop(tmp_path, target, code):
    (tmp_path / "main.c").write_text(SOURCE % code)
    for name, rounds in (("base", 5), ("exp", 9)):
        flags, link = [target, "-O2", f"-DROUNDS={rounds}"], [target, "-fuse-ld=lld"]
        program = build(tmp_path / name / "app", [tmp_path / "main.c"], flags, link)
        result = measure(
            program, tmp_path / f"{name}.json", counters=["instructions"], repetitions=1
        )
        assert result.external_calls.tolist() == [1]
    listing = explain(tmp_path, "app", blocks=9).data["listings"][0]
    blocks = {pair["exp"]["label"]: pair["exp"] for pair in listing["blocks"]}
    assert {
        label: (block["executions"], block["loops"], block["instructions"][-1]["text"].split()[-1])
        for label, block in blocks.items()
        if block["loops"]
    } == {"B1": (9, ["B1"], "toupper@plt"), "B2": (8, ["B1"], "B1")}
