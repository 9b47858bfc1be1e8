"""Fills the tool cache from the command line, and prints each folder.

Usage: python3 -m harness.fetch tree CPU... | kernel GUEST...
"""

import sys

from . import debian, guests

if __name__ == "__main__":
    fetch = {"tree": debian.tree, "kernel": guests.fetch_kernel}[sys.argv[1]]
    for name in sys.argv[2:]:
        print(fetch(name))
