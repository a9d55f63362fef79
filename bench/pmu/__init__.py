"""`./dev pmu`: the perf engine on this machine's PMU, or else in an emulated AArch64 machine."""
