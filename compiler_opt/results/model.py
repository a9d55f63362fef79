"""One variant's measurements, as stored in a result file. docs/results.md has the format."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from compiler_opt.support.files import write_atomically

FORMAT_VERSION = 1

Row = dict[str, Any]


@dataclasses.dataclass
class Result:
    context: dict[str, Any]
    benchmarks: list[Row]
    failures: list[Row]

    def write(self, path: Path) -> None:
        # A row a line: readable, and json's indent option is many times slower.
        def lines(rows: list[Row]) -> str:
            return ",".join("\n  " + json.dumps(row, allow_nan=False) for row in rows)

        write_atomically(
            path,
            f'{{"context": {json.dumps(self.context, indent=1, allow_nan=False)},\n'
            f'"benchmarks": [{lines(self.benchmarks)}],\n'
            f'"failures": [{lines(self.failures)}]}}\n',
        )
