"""Build a suite with each variant, measure it and compare."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from compiler_opt.cli import sampling_flags
from compiler_opt.cli.compare import add_gate_argument
from compiler_opt.results.fields import split_counters
from compiler_opt.support.ready import ready_configs

if TYPE_CHECKING:
    from compiler_opt.analysis.comparison import Comparison
    from compiler_opt.results.model import Result

_EXAMPLE = """A flag replaces the config's key of that name. A config for a CMake project:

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
        nargs="?",
        help=f"a TOML file, or a ready config: {', '.join(ready_configs())}; default: the "
        "built-in kernels, greedy allocator against basic",
    )
    parser.add_argument(
        "--output_dir",
        metavar="DIR",
        default="optbench-out",
        help="gets <variant>.json and report.html, and keeps the builds; default: %(default)s",
    )
    parser.add_argument(
        "--counters", metavar="A,B", action="append", default=[], help="default: the config's"
    )
    parser.add_argument(
        "--filter", metavar="REGEX", help="measure the cases whose name has a match"
    )
    sampling_flags.add_arguments(parser)
    parser.add_argument(
        "--measure_same_code",
        action="store_true",
        default=None,
        help="measure a variant's executable even if an earlier variant has the same code",
    )
    add_gate_argument(parser)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _EXAMPLE


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.experiment.commands import run_config

    status = 0

    def show(results: dict[str, "Result"], comparisons: list["Comparison"]) -> None:
        nonlocal status
        status = _show(arguments, results, comparisons)

    run_config(
        arguments.config,
        arguments.output_dir,
        show=show,
        counters=split_counters(arguments.counters) or None,
        filter=arguments.filter,
        measure_same_code=arguments.measure_same_code,
        **sampling_flags.values(arguments),
    )
    return status


def _show(
    arguments: argparse.Namespace, results: dict[str, "Result"], comparisons: list["Comparison"]
) -> int:
    from compiler_opt.experiment.commands import REPORT, report_failures
    from compiler_opt.report import kernel_figures
    from compiler_opt.report.gate import enforce_gate
    from compiler_opt.report.render import render
    from compiler_opt.report.samples import render_samples
    from compiler_opt.support import console

    status = report_failures(results.values())
    base = next(iter(results.values()))
    kind = base.context["optbench"]["suite"]["kind"]
    tables = [render(comparison, "table") for comparison in comparisons] or [render_samples(base)]
    if figures := kernel_figures.text(results):
        # What is printed last stays on the screen: elsewhere, that should be the verdicts.
        tables.insert(len(tables) if kind == "wasm" else 0, figures.rstrip() + "\n")
    print(*tables, sep="\n", end="", flush=True)

    folder = arguments.output_dir
    console.note(f"The results are in {folder}, and the report is {Path(folder, REPORT)}")
    if kind == "cmake" and status and not base.benchmarks:
        console.note(
            "No case passed. If the programs look for data, set the suite's `directory`, "
            "`arguments` or `environment`."
        )
    if case := _most_changed(comparisons):
        console.note(
            f"To see where counts changed: {shlex.join(['optbench', 'explain', folder, case])}"
        )
    if kind == "wasm":
        console.note(f"To try the kernels in any browser: optbench serve {shlex.quote(folder)}")
    if arguments.fail_above is not None:
        status |= enforce_gate(comparisons, arguments.fail_above)
    return status


def _most_changed(comparisons: list["Comparison"]) -> str | None:
    """The case whose first exact counter changed the most under the second variant."""
    for comparison in comparisons[:1]:
        rows = comparison.rows
        for entry in comparison.summary:
            if any(how.startswith("exact engine") for how in entry["measured_by"]):
                own = rows[rows["counter"] == entry["counter"]]
                changes = own["change"][own["verdict"].isin(["better", "worse"])].dropna().abs()
                if len(changes):
                    return str(own["name"][changes.idxmax()])
    return None
