"""A shell whose locale writes 1.234,5."""

import os
import subprocess

import pytest
from build_kit import CLANGS
from experiment_kit import OPTBENCH, command

import compiler_opt
from compiler_opt.errors import UsageError
from compiler_opt.support import process

BENCHMARK = """
#include <benchmark/benchmark.h>
#include <locale>
static void Idle(benchmark::State& state) {
  for (auto _ : state) benchmark::ClobberMemory();
}
BENCHMARK(Idle)->Name("Größe")->Iterations(12345);
int main(int argc, char** argv) {
  std::locale::global(std::locale(""));
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locale")
    # Latin-1 is made many times faster than UTF-8, and has the same numbers.
    subprocess.run(["localedef", "-ide_DE", "-fISO-8859-1", folder / "de_DE"], check=True)
    compile_it = [CLANGS[0].cxx, "-xc++", "-", "-lbenchmark", "-o", folder / "bench"]
    subprocess.run(compile_it, input=BENCHMARK.encode(), check=True)
    return folder


@pytest.fixture(params=["LC_ALL", "LANG"])
def german(request, folder, monkeypatch):
    for name in [name for name in os.environ if name.startswith("LC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LOCPATH", str(folder))
    monkeypatch.setenv(request.param, "de_DE")


def test_a_benchmark_that_adopts_the_locale_is_measured(folder, german):
    frame = compiler_opt.measure(folder / "bench", counters=["time"], repetitions=1)
    assert frame[["name", "iterations"]].values.tolist() == [["Größe/iterations:12345", 12345]]


def test_its_own_file_is_refused_with_the_cause(folder, german):
    path = folder / "own.json"
    subprocess.run([folder / "bench", f"--benchmark_out={path}"], capture_output=True, check=True)
    with pytest.raises(UsageError, match="LC_ALL=C"):
        compiler_opt.load(path)


def test_the_rest_of_the_locale_is_kept(german):
    variables = dict(entry.split(b"=", 1) for entry in process.environment({}))
    said = subprocess.check_output(["locale", "decimal_point", "d_fmt"], env=variables)
    assert said.split() == [b".", b"%d.%m.%Y"]


def test_a_path_that_the_locale_cannot_spell_is_named(tmp_path, german):
    config = tmp_path / "config.toml"
    config.write_text('[suite]\nkind = "cmake"\nsource = "速い"\n[variants.a]\n', "utf-8")
    done = command(OPTBENCH, "run", config, status=2, env={**os.environ, "PYTHONUTF8": "0"})
    assert "LC_ALL=C.UTF-8" in done.stderr
