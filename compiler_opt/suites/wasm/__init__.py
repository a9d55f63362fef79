"""Kernels as WebAssembly: their suite, harness and engine, and the pages that run them."""

from pathlib import Path

PAGES = Path(__file__).with_name("pages")  # Copied into every build.
CATALOGUE = "kernels.json"  # Beside them: the build's kernels, with their sizes and work.
