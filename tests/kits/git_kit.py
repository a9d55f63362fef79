"""A small project in a subfolder of a git repository."""

from pathlib import Path

from experiment_kit import command

# It counts the letters of its own name, so a longer path would show.
MAIN = """#include <stdio.h>
long work(void);
int main(void) {
  const char* volatile name = __FILE__;
  while (*name) ++name;
  return work() < 0 || puts(__FILE__) < 0;
}
"""
WORK = """long work(void) {
  volatile long sum = 0;
#pragma nounroll
  for (int i = 0; i < 100000; ++i) sum = sum * 3 % 1001;
  return sum;
}
"""
LISTS = """cmake_minimum_required(VERSION 3.21)
project(app C)
file(GLOB sources *.c ../library/*.c)
add_executable(app ${sources})
execute_process(COMMAND git update-index --refresh WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
"""


def git(folder: Path, *words) -> str:
    settings = ("user.name=a", "user.email=a@b", "protocol.file.allow=always", "gc.auto=0")
    options = [word for each in (*settings, "commit.gpgSign=false") for word in ("-c", each)]
    return command("git", *options, *words, cwd=folder, errors="replace").stdout.strip()


def commit(folder: Path, files: dict[str, str]) -> str:
    if not (folder / ".git").exists():
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "-q", "-b", "main")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "A change")
    return git(folder, "rev-parse", "HEAD")


def state(folder: Path) -> dict:
    """Changes with any write, also to .git. The default output folder is left out."""
    paths = (each for each in folder.rglob("*") if "optbench-out" not in each.parts)
    return {each: each.lstat().st_ctime_ns for each in paths}
