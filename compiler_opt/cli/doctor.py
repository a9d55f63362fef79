"""Say which engines and compilers work here, why the others do not, and the fix."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.cli.machine_checks import check_machine

    ready = True
    for section, findings in check_machine():
        print(section)
        for finding in findings:
            problem = f": {finding.problem}" if finding.problem else ""
            print(f"  {'no ' if finding.problem else 'yes'}  {finding.subject}{problem}")
            ready &= not (finding.problem and finding.needed)
    return 0 if ready else 1
