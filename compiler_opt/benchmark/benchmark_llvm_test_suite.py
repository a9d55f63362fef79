"""Builds llvm-test-suite's MicroBenchmarks with one compiler and advisor, and counts them.

Run it once for each side, then give both files to benchmark_report_converter or optbench compare.
"""

from pathlib import Path

from absl import flags

from compiler_opt.benchmark import llvm_flags, option_flags
from compiler_opt.benchmark.classic import script
from compiler_opt.errors import UsageError

_FLAGS = flags.FlagValues()
_DEFAULT_COUNTERS = ["INSTRUCTIONS", "MEM_UOPS_RETIRED:ALL_LOADS", "MEM_UOPS_RETIRED:ALL_STORES"]

llvm_flags.define(_FLAGS)
flags.DEFINE_boolean(
    "compile_testsuite",
    True,
    "Build the suite first. Off measures the build that is there.",
    flag_values=_FLAGS,
)
flags.DEFINE_string("llvm_test_suite_path", None, "The suite's checkout.", flag_values=_FLAGS)
flags.DEFINE_string(
    "llvm_test_suite_build_path",
    None,
    "The build's folder; by default 'build' in the checkout.",
    flag_values=_FLAGS,
)
flags.DEFINE_string("output_path", "output.json", "The result file.", flag_values=_FLAGS)
flags.DEFINE_multi_string(
    "perf_counter", _DEFAULT_COUNTERS, "A counter to measure.", flag_values=_FLAGS
)
flags.DEFINE_multi_string(
    "tests_to_run",
    [],
    "An executable or a folder, in MicroBenchmarks/ or as CTMark; by default the usual 18.",
    flag_values=_FLAGS,
)
flags.DEFINE_boolean("pgo", True, "Train first, and build with the profiles.", flag_values=_FLAGS)
option_flags.define(_FLAGS)


@script(_FLAGS)
def entry() -> int:
    from compiler_opt.api.commands import run_variant
    from compiler_opt.report.samples import report_failures
    from compiler_opt.results.fields import split_counters

    variant = llvm_flags.variant(_FLAGS)
    source, build = _FLAGS.llvm_test_suite_path, _FLAGS.llvm_test_suite_build_path
    if not source and (_FLAGS.compile_testsuite or not build):
        raise UsageError("Name the checkout of llvm-test-suite with --llvm_test_suite_path.")
    settings = {
        **option_flags.settings(_FLAGS),
        "counters": split_counters(_FLAGS.perf_counter),
        "suite": {
            "kind": "llvm-test-suite",
            "source": source or build,
            "targets": _FLAGS.tests_to_run,
            "pgo": _FLAGS.pgo,
        },
        "variants": {_FLAGS.advisor: {**variant, "build_path": build or Path(source, "build")}},
    }
    result = run_variant(
        settings,
        _FLAGS.output_path,
        clean=not _FLAGS.llvm_use_incremental,
        instead_of_building=None if _FLAGS.compile_testsuite else "Pass --compile_testsuite",
        fresh=_FLAGS.fresh,
        scheduler=_FLAGS.scheduler,
    )
    return report_failures([result])


if __name__ == "__main__":
    entry()
