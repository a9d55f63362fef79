"""Show how much the cache holds, or clear it."""

import argparse
import collections

from compiler_opt.support import console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="remove everything in it")


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.cache import store

    limit = store.size_limit()
    if arguments.clear:
        store.clear()
    sizes = collections.Counter[str]()
    for entry in store.entries():
        sizes[entry.path.parent.name] += entry.size
    lines = [
        f"{store.cache_dir()} holds {sizes.total() / 1e6:,.1f} MB. The limit is "
        f"{limit / 1e6:,.1f} MB, which {store.SIZE_VARIABLE} sets.",
        *(f"  {kind}: {size / 1e6:,.1f} MB" for kind, size in sizes.most_common()),
    ]
    console.show("".join(f"{console.printable(line)}\n" for line in lines))
    return 0
