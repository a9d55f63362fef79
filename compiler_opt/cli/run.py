"""Build a suite with each variant, measure it and compare."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from compiler_opt.cli import bisecting, options
from compiler_opt.cli.compare import add_details_argument, add_gate_arguments, gate_of
from compiler_opt.support import console
from compiler_opt.support.ready_configs import ready_configs

if TYPE_CHECKING:
    from compiler_opt.analysis.comparison import Comparison
    from compiler_opt.results.model import Result

_EXAMPLE = """With no config, words after -- are passed to the program:

  optbench run prog.c --variant base= --variant "basic=-mllvm -regalloc=basic" -- ARGS

A flag replaces the config's key of that name. A config for a CMake project:

  [suite]
  kind = "cmake"
  source = "."
  targets = ["my_bench"]

  [variants.base]

  [variants.exp]
  flags = ["-O2"]
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config",
        metavar="CONFIG",
        nargs="*",
        help="C, C++ or LLVM IR files, a project's folder, a TOML file, or a ready config: "
        f"{', '.join(ready_configs())}; default: the built-in kernels",
    )
    parser.add_argument(
        "--variant",
        metavar="NAME=FLAGS",
        action="append",
        default=[],
        help="a variant, if there is no config; give one for each, the baseline first; a compiler "
        "may come before the flags; default: the greedy allocator against basic",
    )
    parser.add_argument(
        "--executable", metavar="PATH", help="which program of a folder's build to run"
    )
    parser.add_argument(
        "--against",
        metavar="COMMIT",
        help="compare the working tree with this branch, tag or hash of its git repository",
    )
    parser.add_argument(
        "--pgo", action="store_true", help="train on the cases, and build with that profile"
    )
    parser.add_argument(
        "--output_dir",
        metavar="DIR",
        default="optbench-out",
        help="the folder for the results, the report and the builds; default: %(default)s",
    )
    options.add_arguments(parser)
    add_details_argument(parser)
    add_gate_arguments(parser)
    parser.add_argument(
        "--bisect",
        action="store_true",
        help="exit as `git bisect run` wants: 1 for the gate, 125 if something does not build",
    )
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _EXAMPLE


def execute(arguments: argparse.Namespace) -> int:
    if not arguments.config:  # Its name may follow --, if it starts with a dash.
        arguments.config, arguments.passed_on = arguments.passed_on[:1], arguments.passed_on[1:]
    if arguments.bisect:
        return bisecting.bisected(arguments, lambda: _run(arguments))
    return _run(arguments)


def _run(arguments: argparse.Namespace) -> int:
    from compiler_opt.api.commands import run_config
    from compiler_opt.experiment.changes import UNCHANGED, Changes
    from compiler_opt.experiment.quick_start import as_toml, config_for_sources, config_of

    statuses, flags = [0], options.values(arguments)
    changes = Changes(arguments.pgo, arguments.against)
    table = config_for_sources(
        arguments.config, arguments.variant, arguments.executable, arguments.passed_on, changes
    )

    def show(results: dict[str, "Result"], comparisons: list["Comparison"]) -> None:
        if table:
            executables = next(iter(results.values())).context["optbench"]["executables"]
            toml = as_toml(table, flags, executables).rstrip()
            console.show(f"# The same as a config:\n{toml}\n# End of the config.\n\n")
        statuses.append(_show(arguments, results, comparisons))

    with config_of(arguments.config, table) as config:
        changes = UNCHANGED if table else changes  # A table has them already.
        run_config(config, arguments.output_dir, changes=changes, show=show, **flags)
    return max(statuses)


def _show(
    arguments: argparse.Namespace, results: dict[str, "Result"], comparisons: list["Comparison"]
) -> int:
    from compiler_opt.analysis.ranking import rank
    from compiler_opt.api.commands import REPORT
    from compiler_opt.report.gate import enforce_gate
    from compiler_opt.report.kernels import figures as kernel_figures
    from compiler_opt.report.ranking import ranking_table
    from compiler_opt.report.samples import render_samples, report_failures
    from compiler_opt.report.table import table

    status = report_failures(results.values())
    base = next(iter(results.values()))
    kind = base.context["optbench"]["suite"]["kind"]
    if len(comparisons) > 1:
        ranking = rank(comparisons)
        text = ranking_table(ranking, arguments.details)
        comparisons = [each.comparison for each in ranking.standings if each.comparison]
    else:
        text = table(comparisons[0], arguments.details) if comparisons else render_samples(base)
    figures = kernel_figures.text(results) if arguments.details or kind == "wasm" else None
    console.show("\n".join(filter(None, [figures, text])))

    folder = arguments.output_dir
    console.note(f"The results are in {folder}, and the report is {Path(folder, REPORT)}")
    if kind == "cmake" and status and not base.benchmarks:
        console.note(
            "No case passed. If the programs look for data, set the suite's `directory`, "
            "`arguments` or `environment`."
        )
    if command := _explain_command(folder, comparisons):
        console.note(f"To see where counts changed: {shlex.join(command)}")
    if kind == "wasm":
        console.note(f"To try the kernels in any browser: optbench serve {shlex.quote(folder)}")
    if not (gate := gate_of(arguments)):
        return status
    failed = enforce_gate(comparisons, gate)
    return bisecting.gated(comparisons, failed) if arguments.bisect else status | failed


def _explain_command(folder: str, comparisons: list["Comparison"]) -> list[str]:
    """Suggests explaining the case that changed most, in the first variant and counter that did."""
    from compiler_opt.explaining.choice import most_changed
    from compiler_opt.results.model import case_of

    for comparison in comparisons:
        if case := most_changed(comparison):
            executable, name = case
            flags = [f"--exp={comparison.variants[1]}"] * (len(comparisons) > 1)
            failures = map(case_of, comparison.matching.failures)
            cases = {*comparison.sides[0].case.names, *comparison.sides[1].case.names, *failures}
            if sum(case[1] == name for case in cases) > 1:
                flags.append(f"--executable={executable}")
            if folder.startswith("-") or name.startswith("-"):
                return ["optbench", "explain", *flags, "--", folder, name]
            return ["optbench", "explain", folder, name, *flags]
    return []
