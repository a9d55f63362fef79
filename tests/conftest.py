"""What makes the whole suite cheaper."""

import functools
import os
import shutil

import pytest

from compiler_opt.cache import store
from compiler_opt.toolchain import installed

# Or each of our many Python processes starts a pool of threads, which spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# The longest files go first, so that no worker is left alone with one at the end.
LONGEST = (
    "test_against_callgrind.py",
    "test_gtest.py",
    "test_guides.py",
    "test_layouts.py",
    "test_fast_scorer.py",
    "test_builtin_experiment.py",
    "test_served_builds.py",
    "test_corpus_suite.py",
    "test_ready_experiment.py",
    "test_exact_counts.py",
    "test_valgrind_engine.py",
    "test_aarch64.py",
    "test_own_kernels.py",
    "test_cmake_projects.py",
    "test_test_suite_runs.py",
    "test_chromium_config.py",
    "test_manual_commands.py",
    "test_classic_test_suite.py",
    "test_benchmark_chromium.py",
    "test_resume.py",
)


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would go by the number of tests.


def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(LONGEST)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def cache_of_the_session(tmp_path_factory):
    """For the fixtures that outlast a test. Never the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv(store.SIZE_VARIABLE, raising=False)
        yield store.cache_dir()


@pytest.fixture(scope="module", autouse=True)
def no_counts_of_other_files(cache_of_the_session):
    for kind in ("counts", "iterations"):
        shutil.rmtree(cache_of_the_session / kind, ignore_errors=True)


@pytest.fixture(autouse=True)
def cache_of_the_test(cache_of_the_session, tmp_path_factory, monkeypatch):
    """Empty, but for the compilers' hashes and the runtime for qemu, which take long."""
    home = tmp_path_factory.mktemp("cache")
    (home / "optbench").mkdir()
    for name in ("hashes.msgpack", "runtimes"):
        (home / "optbench" / name).symlink_to(cache_of_the_session / name)
    (cache_of_the_session / "runtimes").mkdir(parents=True, exist_ok=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))


@pytest.fixture(scope="session", autouse=True)
def inspect_the_systems_compilers_once():
    """No test changes them, and asking them again is a third of a small experiment's work."""
    inspect = installed._inspect
    remembered = functools.cache(inspect)

    def once(program):
        return (remembered if program.is_relative_to("/usr") else inspect)(program)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(installed, "_inspect", once)
        yield
