import compiler_opt

why = compiler_opt.explain("out", "fft", counters=["spills"])
print(why)  # The table.
print(why.functions.head(), why.instructions.query("mark == 'spill'"))
