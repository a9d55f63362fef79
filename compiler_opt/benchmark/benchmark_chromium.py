"""Builds Chromium's test executables with one compiler and advisor, and counts each test.

Run it once for each side, then give both files to benchmark_report_converter or optbench compare.
"""

from absl import flags

from compiler_opt.benchmark import llvm_flags, option_flags
from compiler_opt.benchmark.classic import script
from compiler_opt.support.files import user_path

_FLAGS = flags.FlagValues()
_DEFAULT_COUNTERS = ["mem_uops_retired.all_loads", "mem_uops_retired.all_stores"]

llvm_flags.define(_FLAGS)
flags.DEFINE_string("chromium_src_path", None, "The checkout's src folder.", _FLAGS, required=True)
flags.DEFINE_string(
    "chromium_build_path", "./out/Release", "The build's folder, relative to the source.", _FLAGS
)
flags.DEFINE_string(
    "depot_tools_path",
    None,
    "The folder of depot_tools; by default plain gn and ninja are used.",
    _FLAGS,
)
flags.DEFINE_boolean(
    "compile_tests",
    True,
    "Build the executables first. Off measures the build that is there.",
    _FLAGS,
)
flags.DEFINE_multi_string(
    "test_description",
    [],
    "A JSON file, or the name of a default one such as base_unittests; by default all of those.",
    _FLAGS,
)
flags.DEFINE_multi_string("gn_arg", [], "An extra gn arg, as name=value.", _FLAGS)
flags.DEFINE_alias("gn_args", "gn_arg", _FLAGS)
flags.DEFINE_multi_string("drop_flag", [], "A flag of Chromium's that this clang rejects.", _FLAGS)
flags.DEFINE_string("output_file", "output.json", "The result file.", _FLAGS)
flags.DEFINE_multi_string("perf_counters", _DEFAULT_COUNTERS, "A counter to measure.", _FLAGS)
option_flags.define(_FLAGS)
flags.DEFINE_integer("jobs", None, "Compiles to run side by side.", flag_values=_FLAGS)


@script(_FLAGS)
def entry() -> int:
    from compiler_opt.api.commands import run_variant
    from compiler_opt.report.samples import report_failures
    from compiler_opt.results.fields import split_counters

    source = user_path(_FLAGS.chromium_src_path)
    build = user_path(_FLAGS.chromium_build_path, source)
    settings = {
        "jobs": _FLAGS.jobs,
        **option_flags.settings(_FLAGS),
        "counters": split_counters(_FLAGS.perf_counters),
        "suite": {
            "kind": "chromium",
            "source": source,
            "tests": _FLAGS.test_description,
            "depot_tools": _FLAGS.depot_tools_path or None,
            "gn_args": _FLAGS.gn_arg,
            "drop_flags": _FLAGS.drop_flag,
        },
        "variants": {_FLAGS.advisor: {**llvm_flags.variant(_FLAGS), "build_path": build}},
    }
    result = run_variant(
        settings,
        _FLAGS.output_file,
        # That flag is about LLVM. Chromium takes hours, and a new compiler rebuilds it anyway.
        clean=False,
        instead_of_building=None if _FLAGS.compile_tests else "Pass --compile_tests",
        fresh=_FLAGS.fresh,
        scheduler=_FLAGS.scheduler,
    )
    return report_failures([result])


if __name__ == "__main__":
    entry()
