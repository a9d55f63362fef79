import itertools
import json
import platform
import random
import re

import pytest
from browser_kit import chromium, visit
from build_kit import build
from result_fixtures import EXACT, HOSTILE, PERF, failure, google_row, measured, saved

from compiler_opt.analysis.comparison import compare_results
from compiler_opt.cli.main import main
from compiler_opt.report import page_code
from compiler_opt.report.page import write_report
from compiler_opt.report.text import amount, percent


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def report(browser, tmp_path):
    def opened(results, **options):
        write_report(results, {}, tmp_path / "report.html")
        return visit(browser, (tmp_path / "report.html").as_uri(), offline=True, **options)

    return opened


def column(page, number):
    return page.locator(f"tr.case > td:nth-child({number})").all_text_contents()


def detail(page, name):
    page.locator("tr.case", has_text=name).click()
    page.wait_for_selector("tr.detail table")
    return page.locator("tr.detail")


def timed(variant, factors, failures=()):
    cases = {name: [100 * factor] * 5 for name, factor in factors.items()}
    result = measured(cases, variant=variant, failures=failures, flags=[f"-f{variant}"])
    for row in result.benchmarks:
        row.update(real_time=row["loads"] + row["pair"], time_unit="us")
    return result


def test_three_variants_sorted_filtered_and_opened(report):
    results = {
        "greedy": timed("greedy", {"BM/9": 1, "BM/10": 1, "copy": 1, "lost": 1}),
        "basic": timed("basic", {"BM/9": 1, "BM/10": 0.5, "copy": 16}, [failure("lost")]),
        "fast": timed("fast", {"BM/9": 3, "BM/10": 3, "copy": 3, "lost": 3}),
    }
    with report(results) as page:
        assert re.match(
            r"Of 3 variants, greedy is first by time, and 1 cannot be ranked.\s+fast is 19\d.*% "
            r"slower than greedy.*\s+.* executes 200% more loads",
            page.inner_text("#verdict"),
        )
        assert "lost in bench crashed under basic possible miscompile" in (
            page.inner_text("main > :first-child")
        )
        facts = " ".join(page.inner_text("#method").split())
        assert "flags greedy -fgreedy basic -fbasic fast -ffast" in facts
        assert page.locator("[aria-pressed=true]").all_text_contents() == ["time"]

        page.select_option("#variant", "basic")
        page.click("#counter >> text=loads")
        assert column(page, 1) == ["copy", "BM/9", "BM/10"]
        assert column(page, 4) == ["+1500%", "0%", "-50.00%"]
        page.click("#sort-name")
        assert column(page, 1) == ["BM/9", "BM/10", "copy"]
        page.click("#sort-exp")
        page.click("#sort-exp")
        assert column(page, 3) == ["50", "100", "1600"]
        page.fill("#filter", "bm/")
        assert column(page, 1) == ["BM/10", "BM/9"]
        page.select_option("#only", "better")
        assert column(page, 1) == ["BM/10"]
        dots = detail(page, "BM/10").locator("circle title").all_text_contents()
        assert dots == [
            f"{name}: {start + pair},000 ns"
            for name, start in (("greedy", 100), ("basic", 50))
            for pair in range(5)
        ]

        page.select_option("#only", "")
        page.select_option("#variant", "fast")
        page.locator("#summary tbody tr").last.click()
        assert page.locator("[aria-pressed=true]").all_text_contents() == ["time"]
        assert column(page, 3) == ["302 µs"] * 2
        assert page.get_attribute("#overview .bars.worse", "d").count("V") == 2


def cells(page, section):
    rows = page.locator(f"#{section} tbody tr").all()
    return [row.locator("th, td").all_text_contents() for row in rows]


def test_any_variant_is_a_baseline_and_each_case_has_a_link(report):
    loads = {"old": (100, 0, 50), "mid": (80, 4, 50), "new": (40, 6, 50)}
    results = {
        name: measured(dict(zip(["a&b #1", "zero", "still"], zip(own), strict=True)), variant=name)
        for name, own in loads.items()
    }
    with report(results) as page:
        assert [row[:2] for row in cells(page, "ranking")] == [
            ["1", "new"],
            ["2", "mid"],
            ["3", "old"],
        ]
        assert cells(page, "heat-map") == [
            ["zero", "from 0", "from 0", "0"],
            ["a&b #1", "-60.00%", "-20.00%", "100"],
            ["still", "0%", "0%", "50"],
        ]
        page.select_option("#baseline", "mid")
        assert cells(page, "heat-map")[:2] == [
            ["zero", "+50.00%", "4", "-100%"],
            ["a&b #1", "-50.00%", "80", "+25.00%"],
        ]
        page.click("#heat-map >> text=+25.00%")
        assert "80\t100\t+25.00%" in page.inner_text("tr.detail table")
        link = page.evaluate("document.querySelector('tr.case.open a').href")
        page.goto("about:blank")
        page.goto(link)
        assert "80\t100\t+25.00%" in page.inner_text("tr.detail table")
        assert page.text_content("tr.case.open .name") == "a&b #1"


@pytest.mark.parametrize("noise", [0, 0.02])
def test_derived_comparisons_agree_with_those_made_directly(report, noise):
    chance = random.Random(3)

    def result(name):
        middles = {f"c{i}": chance.choice([0, 90, 100, 100, 200]) for i in range(12)}
        cases = {
            case: [middle * (1 + noise * chance.random()) for _ in range(10)]
            for case, middle in middles.items()
        }
        return measured(cases, method=PERF if noise else EXACT, variant=name)

    results = {name: result(name) for name in "abcd"}
    with report(results) as page:
        for (base, a), (exp, b) in itertools.permutations(enumerate(results.values()), 2):
            direct = compare_results(a, b)
            summary = page.evaluate(f"summaryOf({base}, {exp}, 0)")
            verdicts = page.evaluate(
                f"data.names.map((_, i) => verdictOf(seriesOf({base}, {exp}, 0), i))"
            )
            expected = [row.verdict for row in direct.rows] + [direct.summary[0]["verdict"]]
            assert summary["change"] == pytest.approx(direct.summary[0]["change"], abs=noise + 1e-9)
            for derived, verdict in zip([*verdicts, summary["verdict"]], expected, strict=True):
                assert derived == verdict or (noise and derived == "inconclusive")
            assert {"better", "worse"} & set(verdicts)


def test_provenance_breaks_no_word_however_many_variants(report):
    flags = ["-mllvm", "-regalloc-enable-advisor=release"] * 4
    results = {
        f"exp-weight={n}": measured({"a": [n]}, compiler={"sha256": str(n) * 64}, flags=flags[n:])
        for n in range(1, 8)
    }
    with report(results, viewport={"width": 1300, "height": 800}) as page:
        heights = page.locator(".facts span").evaluate_all("all => all.map(e => e.offsetHeight)")
        assert len(heights) > 40
        assert max(heights) < 24
        assert page.evaluate("document.documentElement.scrollWidth") == 1300


def test_users_text_stays_text_everywhere(report):
    text = " ".join(HOSTILE)

    def result(value):
        cases = {(text, name): [value, value + 1] for name in [*HOSTILE, f"{value}{text}"]}
        method = PERF | {"unit": text, "region": text}
        failures = [failure(f"{i}{text}", text, text) for i in range(12)]
        ours = {"cpu": text, text: text, "executables": {text: {text: text}}}
        return measured(cases, text, method, failures=failures, **ours)

    with report({text: result(1), f"2{text}": result(5)}) as page:
        assert sorted(column(page, 1)) == sorted(HOSTILE)
        assert text in detail(page, re.compile("^=cmd")).inner_text()
        assert page.text_content("h1").startswith(f"Against {text}, 2{text} has")
        assert (
            page.locator("img, a:not([href^='#']), script:not([type])").count() == 1
        )  # Our own script.
        assert page.evaluate("window.hacked") is None


def test_many_cases_are_shown_a_page_at_a_time_and_all_can_be_found(report):
    base = measured({f"c{i}": [1000 + i] for i in range(1500)})
    exp = measured({f"c{i}": [2000] for i in range(1500)})
    exp.benchmarks.append(exp.benchmarks[-1] | {"pair": 1, "loads": 2001})
    with report({"base": base, "exp": exp}) as page:
        assert page.inner_text("#count") == "100 of 1,500"
        page.click("#more")
        assert page.locator("tr.case").count() == 600
        plot = page.locator("#overview svg")
        page.fill("#filter", "c149")
        plot.click(position={"x": plot.bounding_box()["width"] - 2, "y": 50})
        page.wait_for_selector("tr.detail circle")
        assert page.text_content("tr.case.open .name") == "c1499"
        dots = page.locator("circle title").all_text_contents()
        assert dots == ["base: 2,499", "exp: 2,000", "exp: 2,001"]

        changes = [0, 1e-9, -1e-9, 0.0123, -0.5, 1, 31.4, 1233, 1e12]
        assert page.evaluate("all => all.map(percent)", changes) == list(map(percent, changes))
        values = [(x, unit) for x in (0, 0.25, 9999, 12345, 3e6) for unit in ("", "bytes", "ms")]
        assert page.evaluate("all => all.map((each) => amount(...each))", values) == [
            amount(*each).replace(" us", " µs") for each in values
        ]


@pytest.mark.parametrize("count", [5, 14, 60, 200])
def test_the_charts_labels_neither_touch_nor_leave_it(report, count):
    def side(step):
        return measured({f"BM_LongFamilyName/{at}": [100 + step * at] for at in range(count)})

    # A leaning label's box is larger than it, so those are measured across their own lines.
    measure = """labels => labels.map((label) => {
        const [box, all] = [label, label.closest("svg")].map((e) => e.getBoundingClientRect());
        const { b } = label.getCTM(), { x, width, height } = label.getBBox();
        const inside = box.left >= all.left && box.right <= all.right && box.bottom <= all.bottom;
        return b ? [inside, -b * label.getAttribute("x"), height] : [inside, x, width];
    })"""
    with report({"base": side(0), "exp": side(1)}) as page:
        for width in (1300, 390):
            page.set_viewport_size({"width": width, "height": 800})
            draw = "drawOverview(), [...document.querySelectorAll('#overview .label')]"
            labels = page.evaluate(f"({measure})(({draw}))")
            assert len(labels) == (count if count <= (60 if width == 1300 else 14) else 1)
            assert all(inside for inside, _, _ in labels)
            assert all(a[1] + a[2] <= b[1] for a, b in itertools.pairwise(labels))
            assert page.evaluate("document.documentElement.scrollWidth") == width
            verdict = page.locator("tr.case .pill").first.bounding_box()
            assert verdict["x"] + verdict["width"] <= width


def test_a_history_is_plotted_without_the_runs_that_cannot_be_compared(browser, tmp_path):
    kept = tmp_path / "history" / "exp"
    kept.mkdir(parents=True)
    for number, loads in {1: 200, 2: 150, 10: 100}.items():
        measured({"a": [loads]}).write(kept / f"{number}.json")
    measured({"a": [7]}, method=EXACT | {"engine": "valgrind"}).write(kept / "3.json")
    (kept / "4.json").write_text("{")
    files = [tmp_path / "base.json", tmp_path / "exp.json"]
    for file in files:
        measured({"a": [100]}).write(file)
    output = tmp_path / "page.html"
    assert main(["compare", *map(str, files), "--format=html", f"--output={output}"]) == 0
    with visit(browser, output.as_uri()) as page:
        assert page.locator("#history figure:visible").count() == 1
        dots = page.locator("#history circle title").all_text_contents()
        assert dots == ["Run 1, +100%", "Run 2, +50.00%", "Run 10, 0%"]


def test_sizes_come_once_and_calls_out_are_marked(report):
    def result(size, calls):
        made = measured({"a": [1], "b": [1]})
        made.context["optbench"]["counters"]["code_size"] = EXACT | {"region": "executable"}
        for row, count in zip(made.benchmarks, (0, calls), strict=True):
            row.update(code_size=size, external_calls=count)
        return made

    with report({"base": result(100, 0), "exp": result(150, 2)}) as page:
        assert (column(page, 1), column(page, 4)) == (["bench"], ["+50.00%"])
        page.click("#counter >> text=loads")
        assert column(page, 7) == ["same", "inconclusive⚠ calls"]
        assert "went from 0 to 2" in detail(page, "calls").inner_text()


def test_one_variant_and_no_samples_at_all(report):
    with report({"only": timed("only", {"a": 2})}) as page:
        assert "no verdict" in page.inner_text("h1")
        assert page.locator("tr.case td").all_text_contents() == ["a", "202 µs"]
        assert detail(page, "a").locator("circle").count() == 5
    broken = measured({}, failures=[failure("", message="cannot list")])
    with report({"base": broken, "exp": broken}) as page:
        assert "nothing to compare; 1 failure" in page.inner_text("h1")
        assert "cannot list" in page.inner_text("#failures")


def test_compare_writes_it_for_google_benchmarks_files_in_either_theme(browser, tmp_path):
    paths = [
        str(saved(tmp_path / name, google_row("a", time), context={"mhz_per_cpu": 2400}))
        for name, time in (("old", 10), ("new", 20))
    ]
    output = tmp_path / "page.html"
    assert main(["compare", *paths, "--format=html", f"--output={output}"]) == 0
    with visit(browser, output.as_uri(), viewport={"width": 400, "height": 700}) as page:
        assert "one sample cannot show the noise" in detail(page, "a").inner_text()
        assert "mhz_per_cpu 2400" in " ".join(page.inner_text("#method").split())
        assert page.evaluate("performance.getEntriesByType('resource')") == []
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        for theme, light in (("light", True), ("dark", False)):
            page.emulate_media(color_scheme=theme)
            colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert (min(json.loads(f"[{colour[4:-1]}]")) > 128) == light


@pytest.mark.skipif(platform.machine() != "x86_64", reason="exact needs x86-64")
@pytest.mark.slow
def test_a_real_change_is_explained_up_to_the_stated_limits(browser, tmp_path, monkeypatch):
    source = tmp_path / "sum.c"
    source.write_text(
        "__attribute__((noinline)) int planted(int n) {\n"
        "  volatile int sum = 0;\n"
        "  for (int i = 0; i < n; ++i) sum += i; /* </pre><img src=x> */\n"
        "  return sum;\n"
        "}\n"
        "int main(int argc, char **argv) { return planted(argc * COUNT) == 0; }\n"
    )
    files = []
    for count in 100, 300:
        program = build(tmp_path / str(count) / "sum", [source], ["-O1", "-g", f"-DCOUNT={count}"])
        files.append(str(program.with_name("result.json")))
        assert main(["measure", str(program), f"--output={files[-1]}", "--counters=loads"]) == 0

    def explained():
        output = tmp_path / "page.html"
        assert main(["compare", *files, "--format=html", f"--output={output}"]) == 0
        with visit(browser, output.as_uri()) as page:
            opened = detail(page, "sum")
            cells = "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
            return opened.inner_text(), opened.locator(".explain tr").evaluate_all(cells)

    text, rows = explained()
    assert any(row[:2] == ["100.0%", "+200"] and "planted" in row[-1] for row in rows)
    assert any(len(row) == 2 and "100 times" in row[0] and "300 times" in row[1] for row in rows)
    assert "/* </pre><img src=x> */" in text
    monkeypatch.setattr(page_code, "MOST_LISTINGS", 0)
    text, _ = explained()
    assert ("planted" in text, "<img" in text, "optbench explain" in text) == (True, False, True)
    monkeypatch.setattr(page_code, "MOST_RANKINGS", 0)
    text, _ = explained()
    assert ("planted" in text, "optbench explain" in text) == (False, True)
