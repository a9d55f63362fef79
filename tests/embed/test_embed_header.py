"""What a C++ program sees of an embedded folder."""

import os
import random
import struct

import pytest
from build_kit import Measured, run
from corpus_kit import COMPILERS, STRICT, compiled, optbench, write_files

from compiler_opt.embed.command import embed

HARD = [
    *(b')"', b'"', b"\\", b"\\\n", b"??/", b"??=", b"???", b"\r\n", b"\r", b"\n", b"*/", b"//"),
    *(b"\\x41", b"\\u0041", b"\x017", b"\x1a", b"\xff", b"\xef\xbb\xbf", b"${digest}", b"%s", b" "),
    *(b"-", b".", b"'", b"#", b"7", b"a", b"Z", "é".encode(), "\u202e".encode(), "🙂".encode()),
]
WORDS = [0x07230203, 0x00010300, 0, 1, 0, 0xFFFFFFFF, 0x80000000, 0xD800, 0x110000, *range(3000)]


def random_files(seed):
    rng = random.Random(seed)

    def text(pieces):
        return b"".join(
            rng.choice(HARD) if rng.random() < 0.7 else rng.randbytes(1) for _ in range(pieces)
        )

    def part():
        return text(rng.randint(1, 6)).replace(b"/", b"").replace(b"\0", b"")

    files = {}
    for number in range(300):
        folders = [part() + b"d" for _ in range(rng.randint(0, 2))]
        name = b"/".join([*folders, part() + b"%d" % number])
        files[name] = text(rng.choice([0, 1, 2, 30, 700, 3000]))
    return files


@pytest.mark.parametrize("compiler", COMPILERS)
def test_random_names_and_contents_round_trip(tmp_path, compiler):
    files = random_files(compiler) | {
        b"every pair": bytes(byte for a in range(256) for b in range(256) for byte in (a, b)),
        b"a-b": b"dash",
        b"a_b": b"underscore",
        b"a/b": b"slash",
        b".hidden": b"\0",
        b"--empty": b"",
    }
    embed(write_files(tmp_path / "in", files), tmp_path / "inputs.h")
    seen = compiled(tmp_path, COMPILERS[compiler], "-trigraphs")
    assert seen == [(name, files[name], []) for name in sorted(files)]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_ten_megabytes_round_trip(tmp_path, compiler):
    content = random.Random(0).randbytes(10 << 20)
    embed(write_files(tmp_path / "in", {"big": content}), tmp_path / "inputs.h")
    (tmp_path / "copy.cpp").write_text(
        '#include <cstdio>\n#include "inputs.h"\n'
        "int main() { const auto bytes = optbench::kInputs[0].bytes;\n"
        '  std::fwrite(bytes.data(), 1, bytes.size(), std::fopen("copied", "wb")); }\n'
    )
    run(COMPILERS[compiler], *STRICT, "copy.cpp", "-o", "copy", cwd=tmp_path)
    run(tmp_path / "copy", cwd=tmp_path)
    assert (tmp_path / "copied").read_bytes() == content


@pytest.mark.parametrize("compiler", COMPILERS)
def test_spirv_gives_the_same_words_in_either_byte_order(tmp_path, compiler):
    big, little = (struct.pack(f"{order}{len(WORDS)}I", *WORDS) for order in "><")
    files = {"big.SPV": big, "little.spv": little, "other.bin": little}
    embed(write_files(tmp_path / "in", files), tmp_path / "inputs.h")
    assert compiled(tmp_path, COMPILERS[compiler], "-O2") == [
        (b"big.SPV", big, WORDS),
        (b"little.spv", little, WORDS),
        (b"other.bin", little, []),
    ]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_an_empty_folder_gives_a_header_that_compiles(tmp_path, compiler):
    done = optbench("embed", write_files(tmp_path / "in", {}), f"--output={tmp_path}/inputs.h")
    assert "holds no files" in done.stderr
    assert compiled(tmp_path, COMPILERS[compiler]) == []


def test_the_data_is_constant_and_shared_but_not_between_headers(tmp_path):
    for name in ("one", "two"):
        embed(write_files(tmp_path / name, {"a": name, "c": ""}), tmp_path / f"{name}.h")
    getter = "const char* {}() {{ return optbench::kInputs[0].bytes.data(); }}\n"
    sources = {
        "same.cpp": '#include "one.h"\n#include "one.h"\n' + getter.format("Same"),
        "other.cpp": '#include "two.h"\n' + getter.format("Other"),
        "main.cpp": """#include "one.h"
            static_assert(optbench::FindInput("a")->bytes == "one");
            static_assert(!optbench::FindInput("") && !optbench::FindInput("b"));
            static_assert(!optbench::FindInput("d"));
            const char *Same(), *Other();
            int main() { return Same() != optbench::kInputs[0].bytes.data() || *Other() != 't'; }
        """,
    }
    write_files(tmp_path, sources)
    flags = [*STRICT, "-Wglobal-constructors", "-Wexit-time-destructors"]
    run(COMPILERS["clang"], *flags, *sources, "-o", "program", cwd=tmp_path)
    run(tmp_path / "program")


@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_macros_register_each_input_under_a_name_that_can_be_measured(tmp_path, compiler):
    files = {b"a b (1).wgsl": "1", "d/é+.WGSL".encode(): "22", b"line\nbreak\xff": "333"}
    embed(write_files(tmp_path / "in", files), tmp_path / "inputs.h")
    (tmp_path / "bench.cpp").write_text(r"""
        #include "inputs.h"
        #include <benchmark/benchmark.h>
        namespace stages {
        void Size(benchmark::State& state, const optbench::Input& input) {
          state.SkipWithError(input.bytes.data());
        }
        template <int, int> void Pair(benchmark::State& state, const optbench::Input&) {
          for (auto _ : state) benchmark::ClobberMemory();
        }
        OPTBENCH_BENCHMARK_INPUTS(Size); OPTBENCH_BENCHMARK_INPUTS_ENDING_IN(".wgsl", Pair<1,2>);
        }
        BENCHMARK_MAIN();
    """)
    run(COMPILERS[compiler], *STRICT, "bench.cpp", "-lbenchmark", "-o", "bench", cwd=tmp_path)
    measured = Measured(tmp_path / "bench", "--counters=time", "--repetitions=1", "--min_time=1e-4")
    assert [row["name"] for row in measured.rows] == [
        "Pair<1,2>/a b (1).wgsl",
        "Pair<1,2>/d/é+.WGSL",
    ]
    assert {name: row["message"] for name, row in measured.failures.items()} == {
        "Size/a b (1).wgsl": "1",
        "Size/d/é+.WGSL": "22",
        r"Size/line\x0abreak\xff": "333",
    }


def test_the_header_depends_on_names_and_contents_alone(tmp_path):
    files = random_files(3)
    embed(write_files(tmp_path / "first", files), tmp_path / "first.h")
    second = write_files(tmp_path / "else where", dict(reversed(files.items())))
    write_files(second / ".git", {"HEAD": "ref: refs/heads/main"})
    os.utime(second / os.fsdecode(min(files)), (1, 1))
    optbench("embed", "~/else where/", "--output=~/second.h", env={"HOME": str(tmp_path)})
    assert (tmp_path / "first.h").read_bytes() == (tmp_path / "second.h").read_bytes()
