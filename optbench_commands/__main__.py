"""python -m optbench_commands MODULE [ARGUMENT...] is python -m for one of our modules."""

import runpy
import sys

from optbench_commands import load

module = sys.argv.pop(1)
load(module.rpartition(".")[0])
runpy.run_module(f"compiler_opt.{module}", run_name="__main__")
