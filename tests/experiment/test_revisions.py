"""Variants with sources of their own, against git's own checkouts."""

import os

import pytest
from experiment_kit import about, needs_exact, read, run_here, write_config
from git_kit import LISTS, MAIN, WORK, commit, git, state

import compiler_opt
from compiler_opt.cli.main import main
from compiler_opt.errors import UsageError
from compiler_opt.suites import checkouts

SLOWER = WORK.replace("100000", "102000")


@pytest.fixture
def top(tmp_path):
    """A repository whose project uses a submodule beside it."""
    commit(tmp_path / "library", {"work.c": WORK})
    top = tmp_path / "my repository"
    commit(top, {"app/CMakeLists.txt": LISTS, "app/main.c": MAIN, ".gitignore": "stale.c\n"})
    git(top, "submodule", "add", "-q", tmp_path / "library", "library")
    commit(top, {})
    git(top, "tag", "-am", "The first", "v1")
    return top


def contents(folder):
    paths = (each for each in folder.rglob("*") if ".git" not in each.parts and not each.is_dir())
    return {
        str(each.relative_to(folder)): str(each.readlink())
        if each.is_symlink()
        else (each.read_bytes(), os.access(each, os.X_OK))
        for each in paths
    }


def instructions(path):
    return {row["name"]: row["instructions"] for row in read(path)["benchmarks"]}


@needs_exact
def test_a_change_in_a_submodule_is_found_and_explained(top, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    first = git(top, "rev-parse", "HEAD")
    commit(top / "library", {"work.c": SLOWER})
    second = commit(top, {})
    (top / "app/stale.c").write_text("#error Git ignores this file.\n")
    os.utime(top / "app/main.c")  # Git would refresh its index for this.
    suite = {"kind": "commands", "source": top / "app", "commands": [{"target": "app"}]}
    config = write_config(tmp_path, suite=suite, variants={"one": {}}, simulation_budget=0)
    before, out = state(top), top / "optbench-out"
    compiler_opt.run(config, out, against="v1")

    assert state(top) == before
    assert about(out / "base.json")["revision"] == {"name": "v1", "commit": first}
    assert about(out / "exp.json")["revision"] == {"commit": second, "modified": False}
    base, exp = (instructions(out / f"{name}.json")["app"] for name in ("base", "exp"))
    assert exp / base == pytest.approx(1.02, abs=0.001)
    assert len(list(tmp_path.glob("cache/optbench/bitcode/*"))) == 3  # main.c was compiled once.
    changed = compiler_opt.explain(out, "app", counters=["instructions"]).data
    assert "work" in str(changed) and str(exp - base).removesuffix(".0") in str(changed)
    assert os.fsencode(top / "app/main.c") in (out / "builds/base-instrumented/app").read_bytes()

    # The build finds its sources by a pattern, so it has to see that one has come and one has gone.
    (top / "library/work.c").unlink()
    (top / "app/untracked.c").write_text(f"// Only a comment is new.\n{WORK}")
    compiler_opt.run(config, out, against=first[:10])
    assert about(out / "exp.json")["revision"] == {"commit": second, "modified": True}
    assert instructions(out / "exp.json") == instructions(out / "base.json") == {"app": base}


@needs_exact
def test_own_builds_from_folders_train_for_themselves(tmp_path):
    for name, work in (("a", WORK), ("a longer name", WORK), ("slower", SLOWER)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "app.c").write_text(MAIN + work)
    build, commands = ["{cc}", "-O2", "-g", "{source}/app.c", "-o", "app"], [{"executable": "app"}]
    suite = {"kind": "commands", "source": "a", "build": build, "commands": commands, "pgo": True}
    variants = {
        "base": {},
        "same": {"source": "a longer name", "environment": {"TOKEN": "a secret word"}},
        "slower": {"source": "slower"},
    }
    run_here(tmp_path, suite=suite, variants=variants, simulation_budget=0)
    base, same, slower = (tmp_path / f"out/{name}.json" for name in variants)
    assert instructions(base) == instructions(same) != instructions(slower)
    assert (
        about(base)["executables"]["app"]["outputs"] == about(same)["executables"]["app"]["outputs"]
    )
    profiles = [about(each)["executables"]["app"]["profile_sha256"] for each in (base, slower)]
    assert profiles[0] != profiles[1]
    assert list(about(same)["suite"]["commands"][0]["environment"]) == ["TOKEN"]
    shared = [*tmp_path.glob("out/*.*"), *tmp_path.glob("out/history/*/*")]
    assert not [each for each in shared if each.is_file() and b"secret" in each.read_bytes()]


def test_make_generates_a_committed_file_again_only_after_an_edit(tmp_path):
    top = tmp_path / "top"
    rules = "app: app.c made.h\n\t$(CC) app.c -o app\nmade.h: my\\ rule\n\tcp 'my rule' made.h\n"
    app = '#include "made.h"\nint main(void) { return 0; }\n'
    old = commit(top, {"Makefile": rules, "app.c": app, "made.h": "// old", "my rule": "// old"})
    commit(top, {"my rule": "// committed"})

    def made(against):
        flags = [f"--against={against}", "--counters=code_size", f"--output_dir={tmp_path}/out"]
        assert main(["run", str(top), *flags]) == 0
        trees = (tmp_path / f"out/builds/{name}-plain/tree" for name in ("base", "exp"))
        return [(each / "made.h").read_text() for each in trees]

    (top / "my rule").write_text("// edited")
    assert made(old) == ["// old", "// edited"]
    git(top, "checkout", "my rule")
    assert made("HEAD") == ["// old", "// old"]  # As in a new output folder.


def test_a_build_that_writes_into_its_sources_does_so_in_every_run(tmp_path):
    lists = (
        "cmake_minimum_required(VERSION 3.21)\nproject(app C)\n"
        "set(made ${CMAKE_SOURCE_DIR}/made.h)\n"
        "add_custom_command(OUTPUT ${made} COMMAND cp ${CMAKE_SOURCE_DIR}/rule ${made})\n"
        "add_executable(app app.c made.h)\n"
    )
    app = '#include "made.h"\nint main(void) { return 0; }\n'
    files = {"CMakeLists.txt": lists, "app.c": app, "made.h": "#error Old.", "rule": "// New."}
    commit(tmp_path / "top", files)
    suite = {"kind": "cmake", "source": "top", "targets": ["app"]}
    for _ in range(2):
        run_here(
            tmp_path, suite=suite, variants={"a": {"revision": "main"}}, counters=["code_size"]
        )
        assert (tmp_path / "out/builds/a-plain/.source/made.h").read_text() == "// New."


def test_a_copy_is_what_git_checks_out(top, tmp_path, monkeypatch):
    odd = 'größe "x"\n\udcff.txt'
    (top / "link").symlink_to("app/main.c")
    (top / "run").touch(0o755)
    attributes = "*.txt eol=crlf\nrun export-ignore\n"
    old = commit(top, {odd: "a\n", ".gitattributes": attributes, "kind/file": ""})
    git(tmp_path, "clone", "-q", "--recurse-submodules", top, "clone")
    git(top, "rm", "-qr", "library", "kind", "link", ".gitattributes")
    commit(top, {"kind": "It was a folder.", "link/file": "It was a link."})
    (top / "new").write_text("It is untracked.")
    expected, before = contents(top), state(top)
    monkeypatch.setenv("GIT_INDEX_FILE", str(top / ".git/index"))  # As in a hook.

    def copied(checkout):
        checkouts.put_into(tmp_path / "build", checkout)
        return contents(checkouts.source_in(tmp_path / "build", top).parent)

    of_commit = checkouts.of_revision(top / "app", old, tmp_path / "scratch")
    assert copied(of_commit) == contents(tmp_path / "clone")
    assert copied(checkouts.of_folder(top / "app")) == expected
    assert copied(of_commit) == contents(tmp_path / "clone")
    assert state(top) == before


def test_a_revision_that_cannot_be_had(top, tmp_path):
    git(top, "branch", "other")
    commit(top, {"later/file": ""})
    git(tmp_path, "clone", "-q", top, "clone")
    git(tmp_path, "clone", "-q", "--depth=1", top.as_uri(), "shallow")
    (tmp_path / "plain").mkdir()
    for folder, revision, message in [
        (top, "nowhere", "Name a branch, a tag or a hash"),
        (top, "--output=x", "has no commit '--output=x'"),
        (top / "later", "v1", "has no folder later"),
        (tmp_path / "clone", "other", "Did you mean 'origin/other'"),
        (tmp_path / "shallow", "HEAD^", "git fetch --unshallow"),
        (tmp_path / "plain", "main", "needs a git repository"),
    ]:
        with pytest.raises(UsageError, match=message):
            checkouts.of_revision(folder, revision, tmp_path / "scratch")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"variants": {"a": {}}}, "needs a project's folder"),
        ({"variants": {"a": {}, "b": {}}}, "takes no second one"),
    ],
)
def test_against_needs_a_project_and_one_variant(tmp_path, keys, message):
    with pytest.raises(UsageError, match=message):
        compiler_opt.run(write_config(tmp_path, **keys), tmp_path / "out", against="main")
