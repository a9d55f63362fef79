"""Lists the tests of a gtest executable, as a test description or one name a line."""

import sys

from absl import flags

from compiler_opt.benchmark.classic import script
from compiler_opt.support.files import check_writable, user_path, write_atomically

_FLAGS = flags.FlagValues()

flags.DEFINE_string("gtest_executable", None, "The executable.", _FLAGS, required=True)
flags.DEFINE_enum(
    "output_type",
    "json",
    ["json", "default"],
    "With 'json' it writes a test description, and with 'default' one name on each line.",
    _FLAGS,
    case_sensitive=False,
)
flags.DEFINE_string("output_file", None, "The file to write; by default stdout.", _FLAGS)
flags.DEFINE_float("timeout", 600, "Seconds for the listing.", flag_values=_FLAGS)


@script(_FLAGS)
def entry() -> int:
    from compiler_opt.benchmark.gtest_lists import list_tests
    from compiler_opt.experiment.config import validated
    from compiler_opt.measuring.settings import Measurement

    limits = validated(Measurement, {"timeout": _FLAGS.timeout}, "the flags").limits
    output = user_path(_FLAGS.output_file) if _FLAGS.output_file else None
    if output:
        check_writable(output)
    description = list_tests(user_path(_FLAGS.gtest_executable), limits)
    names = "".join(f"{name}\n" for name in description.tests)
    text = description.to_json() if _FLAGS.output_type == "json" else names
    if output:
        write_atomically(output, text)
    else:
        sys.stdout.write(text)
    return 0


if __name__ == "__main__":
    entry()
