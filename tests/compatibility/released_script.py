"""A user's script for release 0.1.0, run in an empty folder. Do not change it."""

from pathlib import Path

import compiler_opt
from compiler_opt.errors import OptbenchError, UsageError

Path("CMakeLists.txt").write_text("project(p C)\nadd_executable(p p.c)\n")
Path("p.c").write_text("int main(void) { for (volatile int i = 0; i < N; ++i) {} }\n")
Path("x.toml").write_text("""
counters = ["instructions", "time"]
engine = "auto"
filter = "."
precision = 1.0
time_budget = 60
warmup = 0
pin = true
measure_same_code = false
record_code_size = true
iterations = 10
min_time = 0.01
timeout = 100
isolation = "auto"
num_threads = 1
jobs = 1

[suite]
kind = "commands"
source = "."
cmake_options = ["-Wno-dev"]

[[suite.commands]]
target = "p"
name = "loop"
arguments = ["{source}", "{build}"]
exit_status = 0

[variants.base]
flags = ["-DN=1000"]
advisor = "default"

[variants.more]
flags = ["-DN=3000"]
""")

unset = dict.fromkeys(("precision", "time_budget", "warmup", "pin", "scheduler", "filter"))
results = compiler_opt.run(
    "x.toml", "out", counters=["stores"], repetitions=2, measure_same_code=True, fresh=True, **unset
)
(row,) = compiler_opt.compare(results["base"], "out/more.json", counters=["stores"]).itertuples()
print(row.name, row.exp - row.base, row.verdict)
print(compiler_opt.load("out/base.json").attrs["context"]["optbench"]["variant"])

timed = compiler_opt.measure(
    "out/builds/base-plain/p",
    "timed.json",
    arguments=["x"],
    counters=["time"],
    engine="auto",
    repetitions=3,
    iterations=1,
    min_time=0.01,
    timeout=100,
    num_threads=1,
    isolation="none",
    working_dir=".",
    **unset,
)
print(len(timed), (timed["time"] > 0).all())
try:
    compiler_opt.measure("missing")
except OptbenchError as error:
    print(isinstance(error, UsageError))
