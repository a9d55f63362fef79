"""Whole programs from Debian's source packages, as one CMake project with commands to run."""

import functools
import random
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from compiler_opt.errors import OptbenchError

_PACKAGES = {
    "lua": "lua5.4",
    "bzip2": "bzip2",
    "zlib": "zlib",
    "expat": "expat",
    "gsm": "libgsm",
    "picosat": "picosat",
    "stb": "libstb",
}
# Each is the `main` of a program that makes its own input and gives it to a library.
_DRIVERS = Path(__file__).with_name("drivers")
_PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(programs C)
file(GLOB lua lua/src/*.c)
list(FILTER lua EXCLUDE REGEX luac.c)
add_executable(lua ${lua})
target_link_libraries(lua m)
file(GLOB bzip2 bzip2/*.c)
list(FILTER bzip2 EXCLUDE REGEX "recover|dlltest|mk251|spewG|unzcrash")
add_executable(bzip2 ${bzip2})
file(GLOB zlib zlib/*.c)
add_executable(minigzip ${zlib} zlib/test/minigzip.c)
target_include_directories(minigzip PRIVATE zlib)
target_compile_definitions(minigzip PRIVATE HAVE_UNISTD_H)
set(expat expat/expat/lib/xmlparse.c expat/expat/lib/xmlrole.c expat/expat/lib/xmltok.c)
add_executable(expat drivers/expat.c ${expat})
file(CONFIGURE OUTPUT expat_config.h CONTENT "")
target_include_directories(expat PRIVATE expat/expat/lib ${CMAKE_BINARY_DIR})
target_compile_definitions(expat PRIVATE BYTEORDER=1234 XML_POOR_ENTROPY XML_GE=0)
file(GLOB gsm gsm/src/*.c)
list(FILTER gsm EXCLUDE REGEX "src/toast")
add_executable(gsm drivers/gsm.c ${gsm})
target_include_directories(gsm PRIVATE gsm/inc)
target_compile_definitions(gsm PRIVATE SASR NeedFunctionPrototypes=1)
add_executable(picosat drivers/picosat.c picosat/picosat.c)
target_include_directories(picosat PRIVATE picosat)
foreach(name jpeg resize)
  add_executable(${name} drivers/${name}.c)
  target_include_directories(${name} PRIVATE stb)
  target_link_libraries(${name} m)
endforeach()
"""
SCRIPTS = {
    "calls": """
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
print(fib(29))
""",
    "numbers": """
local inside = 0
for y = -1, 1, 1 / 100 do for x = -2, 1, 1 / 100 do
  local a, b, n = 0, 0, 0
  while n < 50 and a * a + b * b < 4 do a, b, n = a * a - b * b + x, 2 * a * b + y, n + 1 end
  inside = inside + n // 50
end end
print(inside)
""",
    "tables": """
local words, seen, x = {}, {}, 1
for i = 1, 40000 do
  x = (x * 1103515245 + 12345) % 2147483648
  words[i] = string.format("%x", x % 30000):rep(2)
  seen[words[i]] = (seen[words[i]] or 0) + 1
end
table.sort(words)
print(#table.concat(words):gsub("a+", "b"), seen[words[1]])
""",
}


def write_programs(source: Path) -> None:
    if missing := {name: each for name, each in _PACKAGES.items() if not (source / name).exists()}:
        unpack(missing, source)
    shutil.copytree(_DRIVERS, source / "drivers", dirs_exist_ok=True)
    for name, script in {**SCRIPTS, "all": "".join(SCRIPTS.values())}.items():
        (source / f"{name}.lua").write_text(script)
    chance = random.Random(1)
    words = [format(chance.getrandbits(chance.randrange(8, 40)), "x") for _ in range(3000)]
    (source / "text").write_text(" ".join(chance.choices(words, k=100_000)))
    (source / "CMakeLists.txt").write_text(_PROJECT)


def lua(script: str) -> dict[str, Any]:
    return {"target": "lua", "name": f"lua {script}", "arguments": [f"{{source}}/{script}.lua"]}


def commands(source: Path) -> list[dict[str, Any]]:
    text = str(source / "text")
    packers = [{"target": name, "name": name, "stdin": text} for name in ("bzip2", "minigzip")]
    driven = [{"target": each.stem, "name": each.stem} for each in sorted(_DRIVERS.glob("*.c"))]
    return [*map(lua, SCRIPTS), *packers, *driven]


def own_apt(folder: Path, kind: str, *options: str) -> Callable[..., str]:
    """apt-get with package lists of its own: most machines have none for sources or other CPUs."""

    def apt(*words: str) -> str:
        done = subprocess.run(["apt-get", *words], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise OptbenchError(f"Cannot get Debian's packages:\n{done.stderr}")
        return done.stdout

    (folder / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    line = f"{kind} $(REPO_URI) $(RELEASE) main"
    sources = set(apt("indextargets", "--format", line, "Label: Debian").splitlines())
    (folder / "sources.list").write_text("\n".join(sources))
    own = functools.partial(
        apt,
        f"-oDir::Etc::SourceList={folder}/sources.list",
        f"-oDir::State::Lists={folder}/lists",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::Cache={folder}",
        *options,
    )
    own("update")
    return own


def unpack(packages: dict[str, str], source: Path) -> None:
    """Each source package into the folder of that name."""
    folder = source / "downloads"
    own_apt(folder, "deb-src")("source", "--download-only", *packages.values())
    for name, package in packages.items():
        archives = folder.glob(f"{package}_*.orig.tar.*")
        with tarfile.open(next(each for each in archives if each.suffix != ".asc")) as tar:
            tar.extractall(folder)
            (folder / tar.getnames()[0].partition("/")[0]).rename(source / name)
