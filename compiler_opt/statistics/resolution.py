"""Which cases are too short to time.

A test's clock also runs for 5 to 15 µs of its harness, which has cold caches. A marked region's
runs for 40 to 170 ns of reading that clock. Neither is known well enough to subtract, and in a
short case it hides most of a change.
"""

import numpy as np

from compiler_opt.statistics.yuen import Floats, Mask

# By region, the most nanoseconds that are not the case's own.
OVERHEADS = {"test": 20e3, "entry": 200.0}
_SHORTEST = 5  # In overheads.


def too_short(overhead: Floats | float, times: Floats) -> Mask:
    """`times` has a row for each variant. A change beyond the overhead shows in any case."""
    least, most = times.min(axis=0), times.max(axis=0)
    return np.asarray((most < _SHORTEST * overhead) & (most - least < overhead))
