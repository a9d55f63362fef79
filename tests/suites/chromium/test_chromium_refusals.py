import pytest
from gn_kit import checkout, describe

from compiler_opt.api.commands import run_variant
from compiler_opt.errors import UsageError
from compiler_opt.suites.chromium import gn_args

TOOLCHAIN = "build/toolchain/linux/unbundle/BUILD.gn"


@pytest.fixture
def source(tmp_path):
    return checkout(tmp_path)


def refusal(source, executable="base_unittests", build="out/Release", **suite):
    tests = [str(describe(source.parent / "tests.json", "*", executable=executable))]
    settings = {
        "counters": ["time"],
        "suite": {"kind": "chromium", "source": source, "tests": tests, **suite},
        "variants": {"default": {"build_path": source / build}},
    }
    with pytest.raises(UsageError) as error:
        run_variant(settings, source.parent / "out.json", clean=False, instead_of_building=None)
    assert not list(source.rglob("*.o"))
    return str(error.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"$cxx -MMD', '"clang++ -MMD', "compiles ../../base/mix"),
        ('"$cxx -MMD', '"ccache $cxx -MMD', "compiles ../../base/mix"),
        ("env -- $cxx", "clang++", "links base_unittests"),
        ("-c {{source}} -o {{output}}", "-o {{output}} {{source}}", "no compile command"),
    ],
)
def test_a_toolchain_that_bypasses_the_launcher(source, old, new, message):
    toolchain = source / TOOLCHAIN
    toolchain.write_text(toolchain.read_text().replace(old, new))
    assert message in refusal(source)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"executable": "base_unittest"}, "no executable 'base_unittest'"),
        ({"executable": "everything"}, "no executable 'everything'"),
        ({"gn_args": ["mix_round=3"]}, "Did you mean 'mix_rounds'"),
        ({"gn_args": ["extra_cflag=-O1"]}, "double quotes"),
        ({"gn_args": ['cc_wrapper="ccache"']}, "Remove the gn arg cc_wrapper"),
        ({"gn_args": ["use_remoteexec=true"]}, "Remove the gn arg use_remoteexec"),
        ({"depot_tools": "no such folder"}, "has no autoninja"),
        ({"tests": ["base_unitests"]}, "Did you mean 'base_unittests'"),
        ({"build": "../../out"}, "has a space"),
        ({"build": "."}, "source tree"),
        ({"build": "base/testdata"}, "not empty"),
    ],
)
def test_bad_settings(source, settings, message):
    assert message in refusal(source, **settings)


def test_the_folder_above_the_source(source):
    assert f"Name {source}" in refusal(source.parent)


def test_a_project_without_the_unbundled_toolchain(source):
    (source / TOOLCHAIN).unlink()
    assert TOOLCHAIN in refusal(source)


def test_extra_args_replace_defaults():
    lines = gn_args.file_text(['symbol_level=1 name="a b=c"', 'list = ["x"]'], []).splitlines()
    assert {"symbol_level = 1", 'name = "a b=c"', 'list = ["x"]', "is_debug = false"} < set(lines)
    assert "symbol_level = 0" not in lines


def test_a_folder_that_siso_built_in_is_left_as_it_was(source):
    build = source / "out/Release"
    build.mkdir(parents=True)
    files = {"args.gn": "use_siso = true\n", ".siso_deps": ""}
    for name, text in files.items():
        (build / name).write_text(text)
    assert "gn clean" in refusal(source)
    assert {path.name: path.read_text() for path in build.iterdir()} == files
