"""Listings of AArch64 code, which runs under qemu-user on other machines."""

import re

from build_kit import build

from compiler_opt import explain, measure

TARGET = ["--target=aarch64-linux-gnu", "-O2", "-g"]
CLOBBERED = ", ".join([*(f'"x{n}"' for n in range(29)), '"fp"', '"lr"'])
SOURCE = f"""
int main(int argc, char** argv) {{
  long kept = argc;
  for (volatile int round = 0; round < 30; ++round) {{
    __asm__ volatile("" : "+r"(kept));
#ifdef PLANT
    __asm__ volatile("" ::: {CLOBBERED});
#endif
  }}
  return kept != 1;
}}
"""


def test_a_planted_spill(tmp_path):
    (tmp_path / "main.c").write_text(SOURCE)
    for name, flags in (("base", TARGET), ("exp", [*TARGET, "-DPLANT"])):
        link = [*TARGET, "-fuse-ld=lld"]
        program = build(tmp_path / name / "app", [tmp_path / "main.c"], flags, link)
        measure(program, tmp_path / f"{name}.json", counters=["spills"], repetitions=1)
    pair = explain(tmp_path, "app").data["listings"][0]["blocks"][0]
    assert pair["difference"] == {"spills": 30}
    for block in (pair["base"], pair["exp"]):
        assert (block["executions"], block["loops"]) == (30, [block["label"]])
        assert len(block["instructions"]) == block["weights"]["instructions"]
        last = block["instructions"][-1]
        assert re.fullmatch(rf"b\.\w+ {block['label']}", last["text"])
        assert last["source"]["line"] == 4
    marked = {each["mark"]: each["mnemonic"] for each in pair["exp"]["instructions"]}
    assert (marked["spill"], marked["reload"]) == ("str", "ldr")
