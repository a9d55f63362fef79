"""The assembly reader under libFuzzer, ASan and UBSan. Set FUZZ_RUNS for a longer run."""

import os

import pytest
from build_kit import AARCH64, CLANGS, PROGRAMS, ROOT, run

CPP = ROOT / "cpp"


@pytest.mark.slow
def test_the_reader_survives_mutated_assembly(tmp_path):
    clang, corpus = CLANGS[0], tmp_path / "corpus"
    corpus.mkdir()
    for number, flags in enumerate([[], ["-g"], ["-fno-plt", "-fcf-protection"], [AARCH64]]):
        source = PROGRAMS / "library.cpp"
        run(clang.cxx, "-O2", "-fPIC", *flags, "-S", source, "-o", corpus / f"{number}.s")
    run("gcc", "-O2", "-S", PROGRAMS / "typed_assembly.c", "-o", corpus / "gcc.s")
    run(
        *(clang.cxx, "-std=c++20", "-O1", f"-I{CPP}", "-D_GLIBCXX_ASSERTIONS"),
        *("-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"),
        PROGRAMS / "fuzz_assembly.cpp",
        *(CPP / "rewriter" / name for name in ("assembly.cpp", "statements.cpp")),
        *("-o", tmp_path / "fuzz"),
    )
    runs = os.environ.get("FUZZ_RUNS", "10000")
    run(tmp_path / "fuzz", "-seed=1", f"-runs={runs}", "-max_len=2048", corpus, cwd=tmp_path)
    assert len(list(corpus.iterdir())) > 50  # It found inputs that take new paths.
