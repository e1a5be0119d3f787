"""Runs every benchmark in turn, and prints all their tables as Markdown.

    python bench/all.py > figures.md

Run it with a Python that has the peers' requirements, openpyxl and this checkout's inkloom, on an idle machine.
"""

import argparse
import subprocess
import sys

from common import ROOT, Setup

BENCHMARKS = [
    "speed.py",
    "speed.py --avx2",
    "transformer.py",
    "interfaces.py",
    "scaling.py",
    "features.py",
    "quality.py tinyshakespeare.txt xiyouji.txt novels/sanguo.txt novels/kokoro_ja.txt",
    "quality.py tinyshakespeare.txt xiyouji.txt --ours 180 --theirs 360",
]


def run(setup: Setup, benchmark: str) -> bool:
    print(f"\n## `python bench/{benchmark}`\n", flush=True)
    script, *words = benchmark.split()
    command = [sys.executable, str(ROOT / "bench" / script), *words]
    return subprocess.call([*command, f"--binary={setup.binary}", f"--shared={setup.shared}"]) == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Setup.add_arguments(parser)
    setup = Setup.from_arguments(parser.parse_args())
    # The whole takes long enough that one failure should not cost the other tables.
    failed = [benchmark for benchmark in BENCHMARKS if not run(setup, benchmark)]
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
