"""How fast `optbench embed` is, and how fast its header compiles beside `xxd -i` output."""

import functools
import random
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure, cpu_seconds, least_of
from compiler_opt.suites.corpus import corpus_inputs
from compiler_opt.support import process
from compiler_opt.toolchain.installed import find_toolchain

_OPTBENCH = Path(sys.executable).with_name("optbench")
_MB = 1 << 20
# Each program needs all of its data, so that the compiler can drop none.
_USE_OURS = '#include "inputs.h"\nconst void* inputs = &optbench::kInputs;\n'


def run(scratch: Path) -> Iterator[Figure]:
    process.require_program("xxd", "xxd")
    compilers = {"g++": "g++", "clang": str(find_toolchain(None).cxx)}
    for number, (title, files) in enumerate(_corpora().items()):
        folder = scratch / str(number)
        (folder / "in").mkdir(parents=True)
        for name, content in files.items():
            (folder / "in" / name).write_bytes(content)
        (seconds,) = least_of(3, [functools.partial(_embed, folder)])
        yield Figure(f"embed {title}", seconds, "s", at_most=1)

        (folder / "ours.cpp").write_text(_USE_OURS)
        with (folder / "xxd.cpp").open("wb") as file:
            for name in files:
                subprocess.run(["xxd", "-i", f"in/{name}"], cwd=folder, stdout=file, check=True)
        for name, compiler in compilers.items():
            # Once each: the slow one takes long enough to even out the noise.
            ours, peer = (
                _cpu(folder, compiler, "-std=c++17", "-c", f"{side}.cpp")
                for side in ("ours", "xxd")
            )
            yield Figure(f"  {name}, times faster than on xxd -i", peer / ours, "x", at_least=3)


def _corpora() -> dict[str, dict[str, bytes]]:
    rng = random.Random(0)
    built_in = corpus_inputs.default(None, None)
    text = b"".join(content for name, content in sorted(built_in.items()) if name.endswith(".ll"))
    starts = (rng.randrange(len(text) - 4096) for _ in range(1000))
    # Real SPIR-V is mostly small numbers, which are shorter to write.
    words = [0x07230203, *(rng.getrandbits(rng.choice((8, 8, 20))) for _ in range(_MB // 2 - 1))]
    return {
        "1,000 files of 4 KB of IR": {
            f"{n}.ll": text[at : at + 4096] for n, at in enumerate(starts)
        },
        "10 MB of random bytes": {"random.bin": rng.randbytes(10 * _MB)},
        "2 MB of SPIR-V": {"module.spv": struct.pack(f"<{len(words)}I", *words)},
    }


def _embed(folder: Path) -> float:
    (folder / "inputs.h").unlink(missing_ok=True)
    return _cpu(folder, _OPTBENCH, "embed", "in", "--output=inputs.h")


def _cpu(folder: Path, *argv: str | Path) -> float:
    return cpu_seconds(lambda: subprocess.run(argv, cwd=folder, check=True))
