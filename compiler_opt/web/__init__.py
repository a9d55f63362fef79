"""The JavaScript that runs WebAssembly kernels, and the ways to get it into a browser."""

from pathlib import Path

PAGES = Path(__file__).with_name("pages")  # Copied into every build.
CATALOGUE = "kernels.json"  # Beside them: the build's kernels, with their sizes and work.
