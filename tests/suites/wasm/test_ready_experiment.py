"""benchmark_configs/wasm.toml, with one repetition."""

import gzip
import json
import re
import statistics
import subprocess

import pytest
from build_kit import ROOT
from result_fixtures import undeclared
from wasm_kit import WASM, Run, optbench

from compiler_opt.report.kernels import data as kernel_data
from compiler_opt.results.read import read_result

pytestmark = pytest.mark.slow
CONFIG = ROOT / "benchmark_configs" / "wasm.toml"
VARIANTS = ("O2", "simd")
TIMES = ("runtime_startup_time", "program_load_time", "call_time", "inner_call_time")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    config = re.sub(r"repetitions = \d+", "repetitions = 1", CONFIG.read_text())
    run = Run(tmp_path_factory.mktemp("ready"), config)
    assert run.done.returncode == 0, run.done.stderr
    return run


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("runtime", WASM)
def test_every_kernel_has_its_times_and_the_sizes_of_its_files(run, variant, runtime):
    programs = list((run.build(variant) / "programs").iterdir())
    assert len(programs) == 12
    for program in programs:
        (row,) = run.rows(variant, runtime, program.stem)
        assert all(row[counter] > 0 for counter in TIMES)
        for kind, path in (("program", program), ("runtime", run.build(variant) / "runtime.wasm")):
            assert row[f"{kind}_size"] == path.stat().st_size
            assert row[f"{kind}_size_gzip"] == len(gzip.compress(path.read_bytes()))


def test_the_schema_declares_all_that_is_written(run):
    assert not undeclared(run.result("O2"))


def test_a_program_imports_the_library_from_the_runtime(run):
    script = """
        const module = new WebAssembly.Module(require("fs").readFileSync(process.argv[1]));
        console.log(WebAssembly.Module.imports(module).map((each) => each.name).join(" "));"""
    program = run.build("O2") / "programs" / "fft.wasm"
    imports = subprocess.check_output(["node", "-e", script, program], text=True).split()
    assert {"memory", "__wrap_sin", "__wrap_cos"} <= set(imports)


def test_flags_reach_the_modules(run):
    def stencil(variant):
        return (run.build(variant) / "objects" / "wasm" / "kernels" / "stencil.o").read_bytes()

    assert b"simd128" in stencil("simd") and b"simd128" not in stencil("O2")


def test_compare_knows_sizes_to_be_exact_and_higher_rates_to_be_better(run, tmp_path):
    # Only the rates are planted: one repetition cannot show a change in them.
    for variant, scale in (("O2", 1), ("simd", 2)):
        result = run.result(variant)
        result["benchmarks"] = [
            {**row, "pair": pair, "items_per_second": scale * (100 + pair * scale)}
            for row in result["benchmarks"]
            for pair in range(5)
        ]
        (tmp_path / variant).write_text(json.dumps(result))
    done = optbench("compare", tmp_path / "O2", tmp_path / "simd", "--format=json")
    summary = {entry["counter"]: entry for entry in json.loads(done.stdout)["summary"]}
    assert summary["items_per_second"]["verdict"] == "better"
    assert (summary["runtime_size"]["verdict"], summary["runtime_size"]["cases"]) == ("same", 24)
    ratios = [
        path.stat().st_size / (run.build("O2") / "programs" / path.name).stat().st_size
        for path in (run.build("simd") / "programs").iterdir()
    ]
    assert 1 + summary["program_size"]["change"] == pytest.approx(statistics.geometric_mean(ratios))


def test_no_efficiency_exceeds_the_peaks(run):
    results = {name: read_result(run.out / f"{name}.json") for name in VARIANTS}
    for figures in kernel_data.collect(results).values():
        assert len(figures) == 36
        assert all(0 < each.bandwidth < 1 for each in figures)
        assert sum(0 < (each.arithmetic or 0) < 1 for each in figures) == 15


def test_the_figures_are_printed_and_in_the_report(run):
    assert re.search(r"^simd +chromium +O2 +12 +\d\.\d+x", run.done.stdout, re.MULTILINE)
    assert (run.out / "report.html").read_text().count('aria-label="Roofline plot"') == 2
