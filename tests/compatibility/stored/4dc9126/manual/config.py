import compiler_opt

results = compiler_opt.run("experiment.toml", output_dir="out")  # A DataFrame for each variant.
rows = compiler_opt.compare(results["base"], results["exp"])

times = compiler_opt.measure("build/my_tests", counters=["time"], filter="^Parser")
