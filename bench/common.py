"""What the benchmarks share: finding the binary, the peers and the texts, and running them."""

import argparse
import json
import platform
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Report = dict[str, Any]


def json_lines(command: Sequence[object]) -> list[Report]:
    """Runs a command and parses what it prints."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return [json.loads(line) for line in done.stdout.split("\n") if line.startswith("{")]


def cpu_field(name: str) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")


def cpu_name() -> str:
    return cpu_field("model name") or platform.processor()


def cpu_has_bf16() -> bool:
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(cpu_field("flags").split())


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(str(cell) for cell in cells), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(names)
    print_row("---" for _ in names)


@dataclass(frozen=True)
class Setup:
    binary: Path
    shared: Path

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="holds peers/ and corpora/")
        parser.add_argument("--binary", type=Path, help="an inkloom to time, in place of a fresh release build")

    @classmethod
    def from_arguments(cls, args: argparse.Namespace) -> "Setup":
        if not args.binary:
            subprocess.run(["cargo", "build", "--quiet", "--release", "-p", "inkloom-cli"], cwd=ROOT, check=True)
        return cls(args.binary or ROOT / "target/release/inkloom", args.shared)

    def corpus(self, name: str) -> Path:
        return self.shared / "corpora" / name

    def inkloom(self, *words: object) -> list[Report]:
        return json_lines([self.binary, *words, "--json"])

    def timed(self, *words: object) -> tuple[list[Report], float]:
        """The results of a command, and the seconds that all of it took."""
        start = time.perf_counter()
        done = subprocess.run([self.binary, *map(str, words), "--json"], capture_output=True, check=True)
        seconds = time.perf_counter() - start
        return [json.loads(line) for line in done.stdout.splitlines()], seconds

    def peer(self, script: str, *words: object) -> Report:
        return json_lines([sys.executable, self.shared / "peers" / script, *words])[-1]
