import compiler_opt

base = compiler_opt.load("out/base.json")  # A row a sample; time in nanoseconds.
rows = compiler_opt.compare(base, "out/exp.json", counters=["spills", "reloads"])
print(rows[rows.verdict == "worse"], rows.attrs["summary"])
