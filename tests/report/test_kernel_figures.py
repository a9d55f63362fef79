"""Figures from results whose right values are known, and the peaks from the real machine."""

import math
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from compare_kit import compare_in_words
from wasm_kit import optbench

from compiler_opt.report.kernels import data as kernel_data
from compiler_opt.report.kernels import figures as kernel_figures
from compiler_opt.report.kernels.tables import speed_up_table
from compiler_opt.report.page import write_report
from compiler_opt.results.model import Result
from compiler_opt.results.read import read_result
from compiler_opt.toolchain.installed import find_toolchain

PEAKS = {
    "flops_per_second": {"64": 10e9, "32": 20e9},
    "bytes_per_second": {"16384": 100e9, "65536": 40e9, "262144": 50e9, "67108864": 10e9},
}
WORK = {"bytes": 2000, "flops": 4000, "flop_bits": 64, "buffer_bytes": 2000}


def result(times, **more):
    """`times` has the samples of each (executable, name), in nanoseconds."""
    rows = [
        {"executable": executable, "name": name, "inner_call_time": time, **more}
        | {"bytes_per_second": 2000e9 / time, "flops_per_second": 4000e9 / time}
        for (executable, name), samples in times.items()
        for time in samples
    ]
    work = {"work": {name: WORK for _, name in times}}
    ours = {"peaks": PEAKS, "executables": {executable: work for executable, _ in times}}
    return Result({"host_name": "here", "optbench": ours}, rows, [])


def test_the_figures_of_one_kernel():
    times = {("native", "k"): [500], ("node", "k"): [800, 1000, 2400]}
    line = kernel_figures.text({"base": result(times)}).splitlines()[3]
    assert re.split(r"  +", line) == [
        *("k", "node", "1.4 us", "1 us", "800 ns", "2.4 us", "871.8 ns"),
        *("2G", "4G", "2.0%", "40.0%", "0.500x"),
    ]


def test_the_mean_speed_up_is_geometric_and_leaves_failures_out():
    base = result({("node", name): [1000] for name in "abcd"})
    exp = result({("node", n): [t] for n, t in zip("abcd", (250, 2000, 1000, 1), strict=True)})
    exp.failures.append({"executable": "node", "name": "d"})
    (found,) = speed_up_table(kernel_data.collect({"base": base, "exp": exp}), "base")
    assert (found["mean speed-up"], found["kernels"]) == (f"{2 ** (1 / 3):.3f}x", "3")
    assert (found["best"], found["best kernel"]) == ("4.000x", "a")
    assert (found["worst"], found["worst kernel"]) == ("0.500x", "b")


@pytest.mark.parametrize(
    ("footprint", "roof"), [(0, 100e9), (65535, 100e9), (65536, 50e9), (2**25, 50e9), (2**40, 10e9)]
)
def test_data_is_held_to_the_fastest_memory_that_it_could_be_in(footprint, roof):
    assert kernel_data.bandwidth_roof(PEAKS, footprint) == roof


def test_no_efficiency_where_the_peaks_do_not_apply():
    for one in (result({("node", "k"): [9]}, host="other"), result({("b", "k/threads:16"): [9]})):
        (figures,) = kernel_data.collect({"base": one})["base"]
        assert (figures.bandwidth, figures.arithmetic) == (None, None)


def test_beating_a_peak_is_shown_and_explained():
    text = kernel_figures.text({"base": result({("node", "k"): [100]})})
    assert "400.0%" in text and "does less work than it declares" in text


def test_results_without_throughput_have_no_figures():
    plain = {"base": Result({}, [{"name": "b", "real_time": 1, "time_unit": "ns"}], [])}
    assert kernel_figures.text(plain) is None and kernel_figures.section(plain) is None


def test_the_roofline_puts_a_kernel_at_its_share_of_the_roof_and_names_stay_text(tmp_path):
    name = "</svg><script>&"
    times = {("native", name): [400], ("node", name): [4000], ("chromium", name): [800]}
    write_report({name: result(times)}, {}, tmp_path / "report.html")
    section = (tmp_path / "report.html").read_text("utf-8").partition("</main>")[0]
    assert "<script>" not in section
    plot = ElementTree.fromstring(re.search(r"<svg [^>]*Roofline.*?</svg>", section)[0])
    heights = {}
    for path in plot.iter("path"):
        heights.setdefault(path.get("class"), float(re.match(r"M\S+ ([\d.]+)", path.get("d"))[1]))
    assert heights["native"] == heights["roof"]
    half, tenth = (heights[each] - heights["roof"] for each in ("chromium", "node"))
    assert half / tenth == pytest.approx(math.log10(2), abs=0.01)


def test_google_benchmark_cases_in_the_cache_stay_under_the_measured_peak(tmp_path):
    (tmp_path / "copy.cpp").write_text(
        """
        #include <benchmark/benchmark.h>
        #include <string.h>
        alignas(4096) static char data[2][8192];
        static void Copy(benchmark::State& state) {
          for (auto _ : state) benchmark::DoNotOptimize(memcpy(data[0], data[1], 8192));
          state.SetBytesProcessed(state.iterations() * sizeof data);
          state.SetItemsProcessed(state.iterations());
        }
        BENCHMARK(Copy);
        BENCHMARK_MAIN();"""
    )
    command = [find_toolchain(None).cxx, "-O1", "copy.cpp", "-lbenchmark", "-o", "copy"]
    subprocess.run(command, cwd=tmp_path, check=True)
    flags = ["--counters=time", "--repetitions=3", "--output=out.json"]
    done = optbench("measure", "./copy", *flags, cwd=tmp_path)
    assert "peak" not in done.stdout
    shutil.copy(tmp_path / "out.json", tmp_path / "twin.json")
    done = optbench("compare", "out.json", "twin.json", "--details", cwd=tmp_path)
    assert "One core's measured peaks" in done.stdout
    measured = read_result(tmp_path / "out.json")
    methods = {e["counter"]: e["measured_by"] for e in compare_in_words(measured, measured).summary}
    assert methods["bytes_per_second"] == ["as the benchmark reports it"]
    (figures,) = kernel_data.collect({"copy": measured})["copy"]
    assert figures.rates["bytes_per_second"] / figures.rates["items_per_second"] == pytest.approx(
        16384
    )
    # A copy is close to the limit, so this also catches a peak that is far too high.
    assert 0.1 < figures.bandwidth < 1.25
    flops = kernel_data.peaks_of(measured)["flops_per_second"]
    assert 1.3 < flops["32"] / flops["64"] < 3
