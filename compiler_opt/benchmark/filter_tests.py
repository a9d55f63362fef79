"""Keeps the tests of a description that run and pass, and says why it drops each other one."""

from absl import flags

from compiler_opt.benchmark import option_flags
from compiler_opt.benchmark.classic import script
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support import console
from compiler_opt.support.files import check_writable, user_path, write_atomically

_FLAGS = flags.FlagValues()

flags.DEFINE_string("input_tests", None, "The test description to read.", _FLAGS, required=True)
flags.DEFINE_string("output_tests", None, "The test description to write.", _FLAGS, required=True)
flags.DEFINE_string(
    "executable_path", None, "The executable, or its build directory.", _FLAGS, required=True
)
option_flags.define(_FLAGS, ("num_threads", "timeout", "isolation"))
flags.DEFINE_integer(
    "repetitions",
    None,
    "How often each test runs; by default once, or three times with --drop_varying.",
    flag_values=_FLAGS,
)
flags.DEFINE_boolean("drop_varying", False, "Also drop tests whose counts vary.", _FLAGS)
flags.DEFINE_string("counter", "instructions", "What --drop_varying counts.", _FLAGS)
flags.DEFINE_float(
    "tolerance",
    None,
    "The percentage by which a count may vary; by default 0 for exact counts, and else 0.1.",
    lower_bound=0,
    flag_values=_FLAGS,
)


@script(_FLAGS)
def entry() -> int:
    from compiler_opt.benchmark.gtest_lists import Steadiness, filter_tests
    from compiler_opt.experiment.config import validated
    from compiler_opt.measuring.settings import Measurement
    from compiler_opt.suites.chromium.descriptions import find_description, read_description

    settings = validated(Measurement, option_flags.settings(_FLAGS), "the flags")
    steady = Steadiness(_FLAGS.counter, _FLAGS.tolerance) if _FLAGS.drop_varying else None
    if steady and settings.repetitions == 1:
        raise UsageError("One run cannot vary. Give --drop_varying at least --repetitions=2.")
    if not steady and (_FLAGS["counter"].present or _FLAGS["tolerance"].present):
        raise UsageError("--counter and --tolerance need --drop_varying.")
    description = read_description(find_description(_FLAGS.input_tests))
    output = user_path(_FLAGS.output_tests)
    check_writable(output)

    kept, dropped = filter_tests(description, user_path(_FLAGS.executable_path), settings, steady)
    for name, reason in dropped.items():
        console.note(f"Dropped {name}: {' '.join(reason.split())[:300]}")
    console.note(f"Kept {len(kept.tests)} of {len(kept.tests) + len(dropped)} tests.")
    write_atomically(output, kept.to_json())
    if not kept.tests:
        raise OptbenchError(f"No test is left in {output}.")
    return 0


if __name__ == "__main__":
    entry()
