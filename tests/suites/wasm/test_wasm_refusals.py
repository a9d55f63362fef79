"""What the wasm suite says when something is missing, or a browser fails it."""

import dataclasses
import sys
from pathlib import Path

import pytest
from build_kit import CLANGS
from wasm_kit import small_kernel

import compiler_opt
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.suites.wasm import runs, wasm_tools
from compiler_opt.toolchain.installed import find_toolchain


def run(folder, suite, top="", kind="wasm", variant=""):
    config = f'{top}\n[suite]\nkind = "{kind}"\n{suite}\n[variants.a]\n{variant}'
    (folder / "config.toml").write_text(config)
    return compiler_opt.run(folder / "config.toml", folder / "out")


@pytest.mark.parametrize(
    ("suite", "words"),
    [
        ('node = "no-such-node"', "apt-get install nodejs"),
        ('chromium = "./chrome"', "apt-get install chromium"),
        ('sysroot = "."', "apt-get install wasi-libc"),
        ('runtimes = ["firefox"]', "'node' or 'chromium'"),
        ('kernels = ["none.c"]', "There is no source file"),
        ('kernels = ["config.toml"]', "is not C or C"),
        ('kernels = ["k.c", "k.cpp"]', "Two kernels would be called 'k'"),
        ('kernels = ["a|b.c"]', "Rename"),
        ('include_dirs = ["none"]', "is not a folder"),
        ("warmup_time = -1", "warmup_time"),
    ],
)
def test_a_bad_suite_is_refused_before_any_build(tmp_path, suite, words):
    for name in ("k.c", "k.cpp", "a|b.c"):
        (tmp_path / name).touch()
    with pytest.raises(UsageError, match=words):
        run(tmp_path, suite)
    assert not list(tmp_path.glob("out/builds/*-plain"))


def test_counters_and_suites_must_suit_each_other(tmp_path):
    for counter in ("time", "instructions", "code_size"):
        with pytest.raises(UsageError, match="the wasm suite has only inner_call_time"):
            run(tmp_path, "", f'counters = ["{counter}"]')
    with pytest.raises(UsageError, match='kind = "wasm"'):
        run(tmp_path, "", 'counters = ["call_time"]', kind="builtin")
    with pytest.raises(UsageError, match='kind = "wasm"'):
        compiler_opt.measure("/bin/true", counters=["call_time"])


def test_missing_libraries_name_their_packages(tmp_path):
    clang = find_toolchain(None)
    with pytest.raises(UsageError, match=rf"libc\+\+-{clang.major}-dev-wasm32"):
        wasm_tools.find_libraries(clang, tmp_path, needs_cxx=True)

    # A clang from source: it has no wasm32 builtins, but can use those in the sysroot.
    bare = dataclasses.replace(clang, cc=tmp_path / "clang")
    bare.cc.write_text(f"#!/bin/sh\necho '{tmp_path}/builtins.a'\n")
    bare.cc.chmod(0o755)
    (tmp_path / "lld").symlink_to(clang.tool("lld"))
    with pytest.raises(UsageError, match=f"libclang-rt-{clang.major}-dev-wasm32"):
        wasm_tools.find_libraries(bare, tmp_path, needs_cxx=False)
    assert wasm_tools.find_libraries(bare, Path("/usr"), needs_cxx=False)[-1].is_file()


def test_an_edited_kernel_is_rebuilt_and_measured_again(tmp_path):
    suite = 'kernels = ["k.c"]\nruntimes = ["node"]'
    top = "repetitions = 1\nmin_time = 0.001"
    (tmp_path / "k.c").write_text("int helper(void) { return 1; }\n")
    with pytest.raises(OptbenchError, match="defines optbench_prepare and optbench_run"):
        run(tmp_path, suite, top)
    for elements in (10, 20):
        small_kernel(tmp_path / "k.c", "++runs;", f"optbench_elements({elements});")
        samples = run(tmp_path, suite, top)["a"]
        amounts = samples.items_per_second * samples.inner_call_time / 1e9
        assert list(amounts) == pytest.approx([elements] * 2)


@pytest.mark.parametrize("clang", CLANGS, ids=lambda clang: clang.major)
def test_each_clang_links_library_calls_under_lto(tmp_path, clang):
    small_kernel(tmp_path / "k.c", "answer = 1000 * __builtin_cos(runs);")
    suite, top = 'kernels = ["k.c"]\nruntimes = ["node"]', "repetitions = 1\nmin_time = 0.001"
    variant = f'compiler = "{clang.cc}"\nflags = ["-flto", "-Wl,--growable-table"]'
    assert list(run(tmp_path, suite, top, variant=variant)["a"].executable) == ["native", "node"]


def test_a_browser_that_does_not_start_fails_every_kernel_at_once(tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f"#!/bin/sh\necho run >>'{tmp_path}/runs'\necho no display\nexit 7\n")
    browser.chmod(0o755)
    job = {"command": str(browser), "v8_flags": [], "settings": {}}
    outcomes = list(runs.sample_chromium(tmp_path, job, [{"name": "a"}, {"name": "b"}]))
    assert [each.status for each in outcomes] == ["failed", "failed"]
    assert "ended with status 7" in outcomes[0].message
    assert outcomes[0].output == "no display\n"
    assert (tmp_path / "runs").read_text() == "run\n"


def test_a_browser_that_dies_costs_only_the_kernel_that_it_was_running(tmp_path):
    (tmp_path / "fake.py").write_text(
        """if True:
        import http.client, json, sys, urllib.parse
        url = urllib.parse.urlsplit(sys.argv[-1])
        def post(body):
            connection = http.client.HTTPConnection(url.netloc)
            connection.request("POST", url.fragment, body)
            return json.load(connection.getresponse())
        for name in post("")["kernels"]:
            if name == "fatal":
                sys.exit(9)
            post(json.dumps({"status": name}))"""
    )
    browser = tmp_path / "browser"
    browser.write_text(f"#!/bin/sh\nexec '{sys.executable}' '{tmp_path}/fake.py' \"$@\"\n")
    browser.chmod(0o755)
    job = {"command": str(browser), "v8_flags": [], "settings": {}}
    kernels = [{"name": name} for name in ("a", "fatal", "b")]
    outcomes = runs.sample_chromium(tmp_path, job, kernels)
    assert [each.status for each in outcomes] == ["a", "crashed", "b"]
