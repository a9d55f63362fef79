"""A user's kernels, good and bad, under `optbench run` and then on the two pages."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from browser_kit import chromium, visit
from wasm_kit import KERNELS, WASM, Run, optbench, served, small_kernel

BODIES = {
    "trap": 'if (WASM) puts("last words"), __builtin_trap();',
    "overflow": "volatile char a[1 << 16]; a[0] = 1; if (WASM) optbench_run(); runs = a[0];",
    "wrong": "answer = 5 + WASM;",
    "wrong later": "answer = WASM && (runs = runs < 9 ? runs + 1 : 9) > 3;",
    "exits": "if (WASM) exit(3);",
    "native crash": "if (!WASM) abort();",
    "unrepeatable": "answer = runs = runs < 9 ? runs + 1 : 9;",
    "résumé": "answer = Shared();",
}
GOOD = ("paced", "library", "résumé")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "my $kernels: #1"
    (folder / "include").mkdir(parents=True)
    (folder / "include" / "shared.h").write_text("int Shared(void);\n")
    (folder / "shared.c").write_text("int Shared(void) { return VALUE; }\n")
    kernels = [small_kernel(folder / f"{name}.c", body) for name, body in BODIES.items()]
    last = folder / kernels[-1]
    last.write_text(f'#include "shared.h"\n{last.read_text()}')
    kernels += [str(KERNELS / "paced.c"), str(KERNELS / "library.cpp")]
    config = f"""
        repetitions = 2
        iterations = 150
        min_time = 0.005
        [suite]
        kind = "wasm"
        kernels = {json.dumps(kernels)}
        sources = ["shared.c"]
        include_dirs = ["include"]
        flags = ["-DVALUE=9"]
        [variants.only]
        flags = ["-O2", "-msimd128", "-march=native"]
    """
    return Run(folder, config)


@pytest.mark.parametrize("runtime", WASM)
def test_each_bad_module_is_a_failure_of_its_kind(run, runtime):
    failures = {name: row for (by, name), row in run.failures("only").items() if by == runtime}
    assert {name: row["status"] for name, row in failures.items()} == {
        "trap": "crashed",
        "overflow": "crashed",
        "wrong": "wrong_output",
        "wrong later": "wrong_output",
        "exits": "failed",
        "native crash": "failed",
        "unrepeatable": "wrong_output",
    }
    assert failures["trap"]["message"] == "trap: unreachable"
    assert failures["trap"]["output"] == "last words\n"
    assert failures["wrong"]["message"] == "byte 0 of output 1 is 6, and 5 in the native build"
    assert failures["exits"]["message"] == "exit status 3"
    assert "the native build failed: SIGABRT" in failures["native crash"]["message"]
    assert not any(
        "call_time" in row for name in failures for row in run.rows("only", runtime, name)
    )


def test_the_run_goes_on_after_a_hang(tmp_path):
    # In a run of their own, since a good kernel may miss a short limit on a slow machine.
    kernels = [small_kernel(tmp_path / f"{name}.c", "for (;;) ++runs;") for name in "ab"]
    suite = f'suite = {{kind = "wasm", kernels = {json.dumps(kernels)}, answer_timeout = 0.5}}'
    hung = Run(tmp_path, f"timeout = 0.5\nrepetitions = 1\nvariants.only = {{}}\n{suite}")
    assert {case: row["status"] for case, row in hung.failures("only").items()} == {
        (runtime, name): "timeout" for runtime in ("native", *WASM) for name in "ab"
    }
    check_nothing_is_left(hung)


def test_native_failures(run):
    failures = {
        name: row["status"] for (by, name), row in run.failures("only").items() if by == "native"
    }
    assert failures == {"native crash": "crashed", "unrepeatable": "wrong_output"}
    assert run.done.returncode == 1


@pytest.mark.parametrize("runtime", ["native", *WASM])
def test_the_rest_go_on(run, runtime):
    for name in GOOD:
        rows = run.rows("only", runtime, name)
        assert len(rows) == 2
        assert all(row["iterations"] >= 150 and row["call_time"] > 0 for row in rows)
    assert (run.build("only") / "expected" / "résumé.bin").read_bytes() == bytes([9, 0, 0, 0])


@pytest.mark.parametrize("runtime", ["native", *WASM])
def test_a_known_amount_of_work_shows_its_throughput(run, runtime):
    # Load can only slow it, and a browser's clock is off by up to 5 of the 200 microseconds.
    best = min(run.rows("only", runtime, "paced"), key=lambda row: row["inner_call_time"])
    assert 0.01 < best["items_per_second"] / (1000 / 200e-6) < 1.03
    seconds = best["inner_call_time"] / 1e9
    amounts = [best[f"{kind}_per_second"] * seconds for kind in ("items", "bytes", "flops")]
    assert amounts == pytest.approx([1000, 4000, 30000])


def test_a_pause_at_every_look_at_the_clock_does_not_fail_the_paced_kernel(run, tmp_path):
    (tmp_path / "clock.cjs").write_text("let now = 0; performance.now = () => (now += 3);")
    settings = {"warmup_iterations": 1, "warmup_time": 0, "iterations": 1, "min_time": 0}
    node = ["node", f"--require={tmp_path}/clock.cjs", run.build("only") / "node.js"]
    sample = json.loads(subprocess.check_output([*node, "paced", json.dumps(settings)]))
    assert "counts" in sample, sample


def test_what_does_not_apply_is_absent(run):
    native, node = (run.rows("only", runtime, "library")[0] for runtime in ("native", "node"))
    assert not {"program_size", "runtime_startup_time", "flops_per_second"} & native.keys()
    assert "flops_per_second" not in node
    assert node["program_size"] > 0


def test_each_target_gets_the_flags_that_it_takes(run):
    assert "wasm gets -O2 -msimd128; native gets -O2 -march=native" in run.done.stderr


def test_no_process_or_temporary_file_is_left(run):
    check_nothing_is_left(run)


def check_nothing_is_left(run):
    left = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            left += [path] * (os.fsencode(run.out.parent) in path.read_bytes())
        except OSError:
            continue
    assert left == []
    assert list(run.temporary.iterdir()) == []


@pytest.fixture(scope="module")
def site(run):
    with served(run.out) as url, chromium() as browser:
        yield browser, url


def fill(page, **values):
    for name, value in {"samples": 2, "warmup": 5, "timeout": 600, **values}.items():
        page.fill(f"#{name}", str(value))


def outcome(page):
    page.click("#run")
    page.wait_for_selector("fieldset:enabled")
    return page.inner_text("#status")


def test_the_interactive_page_times_a_picked_program(site):
    with visit(*site) as page:
        page.click("text=Run one program")
        assert page.evaluate("crossOriginIsolated")
        page.select_option("#program", "paced")
        fill(page, iterations=7, samples=3)
        assert outcome(page) == "paced: 3 × 7 iterations. The output matches the native build's."  # noqa: RUF001
        cells = page.locator("#inner_call_time td").all_inner_texts()
        parts = [cell.split() for cell in cells]
        scales = {"ns": 1e-3, "µs": 1, "ms": 1e3}
        mean, median, least, most, _ = (float(number) * scales[unit] for number, unit in parts)
        assert 194 <= least <= median <= most and least <= mean <= most
        assert page.locator("#times tr").count() == 4

        page.select_option("#program", "résumé")
        fill(page, iterations=1, samples=3)  # One that is not interrupted is enough.
        outcome(page)
        assert "too coarse" in page.inner_text("#clock")

        page.select_option("#program", "trap")
        assert outcome(page).startswith("trap: crashed: trap: unreachable\nlast words")
        assert page.is_hidden("#results")


def drop(page, name, content):
    transfer = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [name, list(content)],
    )
    page.dispatch_event("body", "drop", {"dataTransfer": transfer})
    page.locator("#status", has_text=name).wait_for()


def test_the_interactive_page_takes_files(site, run):
    programs = run.build("only") / "programs"
    browser, url = site
    with visit(browser, f"{url}builds/only-plain/") as page:
        fill(page, iterations=3, samples=1)
        drop(page, "<b>mine.wasm", (programs / "paced.wasm").read_bytes())
        assert re.fullmatch(r"<b>mine.wasm: .* no native answer .*", outcome(page))
        assert page.is_visible("#results")

        # Under a kernel's name, it is held to that kernel's answer.
        drop(page, "wrong.wasm", (programs / "paced.wasm").read_bytes())
        assert "wrong_output: byte 0 of output 1 is 42" in outcome(page)

        drop(page, "notes.txt", b"hello")
        assert "is not a WebAssembly module" in page.inner_text("#status")

        page.set_input_files("#file", run.build("only") / "runtime.wasm")
        page.wait_for_selector("text=runtime.wasm is ready")
        assert "not a program module" in outcome(page)


@pytest.mark.slow
def test_the_other_page_saves_a_result_that_compare_reads(site, run, tmp_path):
    browser, url = site
    with visit(browser, f"{url}builds/only-plain/all.html") as page:
        fill(page)
        assert outcome(page) == "Done: 3 passed, 7 failed.", page.inner_text("#rows")
        assert "wrong_output: byte 0" in page.inner_text("#rows")
        with page.expect_download() as download:
            page.click("#save")
        saved = tmp_path / download.value.suggested_filename
        download.value.save_as(saved)

    assert saved.name == "only-chromium.json"
    for path, pieces in (saved, 2), (run.out / "only.json", 3):
        speed = json.loads(path.read_text())["context"]["optbench"]["machine_speed"]
        assert sum(time > 0 for time, _ in speed.values()) == pieces
    done = optbench("compare", run.out / "only.json", saved, "--format=json")
    report = json.loads(done.stdout)
    rows = {(row["name"], row["counter"]): row for row in report["rows"] if row["name"] in GOOD}
    assert {name for name, _ in rows} == set(GOOD)
    assert rows["library", "program_size_gzip"]["verdict"] == "same"
    timed = rows["paced", "inner_call_time"]
    assert timed["exp"] > 194_000 and timed["ci_low"] is not None
    theirs = {row["name"]: row["status"] for row in report["failures"] if row["side"] == "exp"}
    assert theirs["trap"] == "crashed" and len(theirs) == 7
