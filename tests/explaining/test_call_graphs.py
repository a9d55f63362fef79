"""A simulated case says who called whom: in `explain`, in an export and in the report."""

import json
import re
import shutil
import zlib

import pytest
from browser_kit import chromium, visit
from build_kit import PROGRAMS, run
from explain_kit import explain_command

import compiler_opt
from compiler_opt.cli.main import main
from compiler_opt.results.profiles_format import ProfileReader

TOTAL = "total_instructions"
HOSTILE = "<b>elsewhere</b>"


def measure(folder, output):
    """LTO leaves the block counts few functions to tell apart."""
    flags = "-g -flto -Wl,-z,now"
    variants = [f"--variant=base={flags}", f"--variant=exp={flags} -DMORE"]
    options = [f"--counters=instructions,stores,{TOTAL},branch_misses", "--repetitions=1"]
    words = ["run", str(folder / "calls.cpp"), *variants, *options, f"--output_dir={output}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTEST_CURRENT_TEST")  # Counts are cached under their environment.
        assert main(words) == 0
    return output


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private name")
    shutil.copy(PROGRAMS / "calls.cpp", folder)
    return measure(folder, folder / "out")


@pytest.fixture(scope="module")
def why(out):
    return compiler_opt.explain(out)


def of_counter(frame, counter=TOTAL):
    return frame[frame.counter == counter].set_index("function")


def plain_programs(out):
    return [out / f"builds/{side}-plain/tree/calls" for side in ("base", "exp")]


def by_hand(program, function, folder):
    """What Callgrind collects within the function, in the first process."""
    dump = folder / "by hand"
    run(
        *("valgrind", "--tool=callgrind", f"--toggle-collect={function}"),
        *(f"--callgrind-out-file={dump}", stripped(program, folder)),
    )
    return int(re.search(r"^totals: (\d+)", dump.read_text(), re.MULTILINE)[1])


def stripped(program, folder):
    """Valgrind before 3.20 gives up on clang's debug information."""
    run("strip", "--strip-debug", program, "-o", folder / "stripped")
    return folder / "stripped"


def test_library_functions_have_the_names_that_the_program_called(why):
    assert list(why.totals.counter[:2]) == [TOTAL, "branch_misses"]
    functions = of_counter(why.functions)
    assert functions.index[0] == "calloc"
    libraries = functions[functions.library.eq(True)]
    assert libraries.module["memset"] == libraries.module["qsort"] == "libc.so.6"
    streams = libraries[libraries.index.str.contains("std::ostream::_M_insert<double>")]
    assert streams.module.item().startswith("libstdc++")
    assert not functions.module.dropna().str.contains("optbench|vgpreload").any()
    # What qsort called back is not its own, and neither is a thread's work the library's.
    assert functions.inclusive_exp["qsort"] == functions.exp["qsort"] + functions.exp["compare"]
    assert (
        functions.difference[HOSTILE]
        == of_counter(why.functions, "instructions").difference[HOSTILE]
    )
    assert not why.warnings


@pytest.mark.parametrize("counter", [TOTAL, "branch_misses"])
def test_a_ranking_adds_up_to_the_result(out, why, counter):
    for side in ("base", "exp"):
        measured = compiler_opt.load(out / f"{side}.json")[counter].item()
        assert of_counter(why.functions, counter)[side].sum() == measured


def test_callers_have_inclusive_costs_under_recursion(out, why):
    callers = why.callers[why.callers.called == "calloc"]
    assert list(zip(callers.function, callers.depth, strict=True)) == [("even", 1), ("main", 2)]
    assert list(callers.exp_calls) == [17, 1]
    truth = [by_hand(each, "even", out.parent) for each in plain_programs(out)]
    # By hand, the heap is in another state.
    assert [callers.base.iloc[1], callers.exp.iloc[1]] == pytest.approx(truth, rel=0.005, abs=500)


def test_inlined_functions_and_lines_are_ranked(out, why, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    for counter in (TOTAL, "instructions"):
        assert of_counter(why.inlined, counter).difference["stir()"] == 2 * 500 * 4
    stores = why.lines[why.lines.counter == "stores"].set_index("text").difference
    assert stores["for (int i = 0; i < 1000 + 500 * kMore; ++i) sink = i;"] == 2 * 500
    for counter in ("instructions", "stores"):
        whole = why.totals.set_index("counter").difference[counter]
        assert of_counter(why.lines, counter).difference.sum() == whole
    text = explain_command(capsys, out, "--top=3")
    assert re.search(r"== Callers of calloc .*\n.*\n.*17 -> 17  even\n.*<- main\n", text)
    assert "std::ostream::_M_insert<>(" in text  # Template arguments give way first.
    assert re.search(r"calls.cpp:\d+ in even  void\* volatile memory = calloc", text)


def test_graphs_outlive_the_builds_and_hold_no_paths(out, why, tmp_path, capsys):
    for path in out.glob("*.json*"):
        shutil.copy(path, tmp_path)
    again = compiler_opt.explain([tmp_path / "base.json", tmp_path / "exp.json"])
    assert again.functions.equals(why.functions)
    assert again.callers.equals(why.callers)
    assert again.lines.empty
    graph = ProfileReader(tmp_path / "exp.json").read_graph("calls", "all")
    assert b"private name" not in zlib.decompress(graph.pack())
    assert len(graph.pack()) < 5000

    shutil.copy(tmp_path / "base.json.profiles", tmp_path / "exp.json.profiles")
    assert "of another run" in explain_command(capsys, tmp_path, status=2)


def test_cached_counts_bring_their_graphs(out, why, cache_of_the_session, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_of_the_session.parent))
    measure(out.parent, out)
    assert "from the cache" in capsys.readouterr().err
    again = compiler_opt.explain(out)
    assert again.functions.equals(why.functions)
    assert again.lines.equals(why.lines)


def test_prebuilt_programs_of_other_names(out, tmp_path, capsys):
    results = [tmp_path / "one.json", tmp_path / "other.json"]
    for program, result in zip(plain_programs(out), results, strict=True):
        run("strip", program, "-o", result.with_suffix(""))
        flags = ["--engine=valgrind", "--counters=instructions", "--repetitions=1"]
        assert main(["measure", str(result.with_suffix("")), *flags, f"--output={result}"]) == 0
    capsys.readouterr()
    data = json.loads(explain_command(capsys, *results, "--format=json"))
    rows = {row["function"]: row for row in data["counters"][0]["functions"]}
    assert next(iter(rows)) == "calloc"
    assert (rows["(no symbol)"]["module"], rows["(no symbol)"]["only_in"]) == ("other", None)
    assert "These are: instructions" in explain_command(
        capsys, *results, "--counters=spills", status=2
    )


def test_callgrind_annotate_reads_the_export(out, why, tmp_path, capsys):
    profile = tmp_path / "callgrind.out"
    assert main(["export", str(out / "exp.json"), "--format=callgrind", f"--output={profile}"]) == 0
    assert "private name" not in profile.read_text()

    def annotated(*flags):
        text = run(
            "callgrind_annotate", "--threshold=100", "--auto=no", f"--show={TOTAL}", *flags, profile
        )
        rows = re.findall(r"^ *([\d,]+) \(.*?%\) +(.*?)(?: \[\S*\])?$", text, re.MULTILINE)
        return {name.rpartition("/")[2]: int(count.replace(",", "")) for count, name in rows}

    own, measured = annotated(), compiler_opt.load(out / "exp.json")[TOTAL].item()
    assert own.pop("PROGRAM TOTALS") == sum(own.values()) == measured
    assert own["???:calloc"] == of_counter(why.functions).exp["calloc"]
    assert annotated("--inclusive=yes")["calls.cpp:even"] == why.callers.exp.iloc[1]
    assert main(["export", str(out / "exp.json"), "--format=callgrind", "--case=al"]) == 2
    assert "Did you mean 'all'" in capsys.readouterr().err


def test_the_report_has_a_flame_graph(out, why):
    address = (out / "report.html").as_uri() + "#case=all"
    with chromium() as browser, visit(browser, address, offline=True, color_scheme="dark") as page:
        page.wait_for_selector(".flame")
        assert "Callers of calloc" in page.inner_text(".explain")

        def frame(name):
            return page.locator(".frames").get_by_text(name, exact=True).first

        assert frame(HOSTILE).count() == 1
        assert page.locator(".flame b").count() == 0
        calloc, even, whole = (frame(name).bounding_box() for name in ("calloc", "even", "all"))
        row, totals = of_counter(why.functions).loc["calloc"], why.totals.iloc[0]
        share = (row.base + row.exp) / (totals.base + totals.exp)
        assert calloc["width"] / whole["width"] == pytest.approx(share, abs=0.005)
        assert (calloc["x"], calloc["y"]) == pytest.approx((even["x"], even["y"] + 22))
        assert [frame(name).get_attribute("class") for name in ("calloc", "even")] == [
            "worse",
            "same",
        ]

        frame("all").focus()
        for key in ("ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        assert page.inner_text(".flame .status").startswith("print: ")
        assert frame("print").bounding_box()["width"] == whole["width"]
        assert frame("calloc").is_hidden()
        page.keyboard.press("Escape")
        frame("calloc").hover()
        said = f"calloc [libc.so.6]: {row.base:,.0f} in base, {row.exp:,.0f} in exp"
        assert page.inner_text(".flame .status").startswith(said)
