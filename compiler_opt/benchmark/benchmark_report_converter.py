"""Compares two result files, writes a CSV report and prints the summary.

The CSV has no header. Its columns are the name, the counter,
1 - geomean(exp) / geomean(base), and each side's sample standard deviation
over its geomean.
"""

from absl import flags

from compiler_opt.benchmark.classic import script
from compiler_opt.results.fields import split_counters
from compiler_opt.support.files import user_path

_FLAGS = flags.FlagValues()

flags.DEFINE_string("base", None, "The baseline's result file.", _FLAGS, required=True)
flags.DEFINE_string("exp", None, "The experiment's result file.", _FLAGS, required=True)
flags.DEFINE_multi_string(
    "counters", [], "A counter to report; by default all that both files have", _FLAGS
)
flags.DEFINE_string("out", "reports.csv", "The CSV file to write.", _FLAGS)
flags.DEFINE_alias("output", "out", _FLAGS)
flags.DEFINE_string("suite_name", "", "A heading for the printed summary.", _FLAGS)


@script(_FLAGS)
def entry() -> int:
    from compiler_opt.report.commands import write_classic_report

    write_classic_report(
        user_path(_FLAGS.base),
        user_path(_FLAGS.exp),
        split_counters(_FLAGS.counters),
        user_path(_FLAGS.out),
        _FLAGS.suite_name,
    )
    return 0


if __name__ == "__main__":
    entry()
