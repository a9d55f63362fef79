import compiler_opt

results = compiler_opt.run("experiment.toml", output_dir="out")  # A DataFrame a variant.
times = compiler_opt.measure("build/my_tests", counters=["time"], filter="^Parser")
base = compiler_opt.load("out/base.json")
rows = compiler_opt.compare(base, "out/exp.json", counters=["spills"])
why = compiler_opt.explain("out", "fft", counters=["spills"])
