"""What the benchmarks share: finding the binary, the peers and the texts, and running them."""

import argparse
import json
import math
import os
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

AVX2_CAPS = {
    "INKLOOM_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
FORWARD_FLOP, TRAINING_FLOP = 2, 6  # for each use of a weight

# A child's `ru_maxrss` starts from its parent's peak, so the parent must be a fresh process of under 10 MB.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print('{"seconds": %f, "megabytes": %f}' % (time.perf_counter() - start, peak / 1e6))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def timed_json_lines(command: Sequence[object], stdin: Path | None = None) -> tuple[list[Report], float]:
    """Runs a command, and gives what it prints and the seconds that it took."""
    with open(stdin or os.devnull, "rb") as source:
        start = time.perf_counter()
        done = subprocess.run([str(word) for word in command], stdin=source, capture_output=True, check=False)
        seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr.decode(errors='replace')}")
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")], seconds


def json_lines(command: Sequence[object], stdin: Path | None = None) -> list[Report]:
    return timed_json_lines(command, stdin)[0]


def build(output: str, *targets: str) -> Path:
    """Makes a release build, and gives the path of one of its outputs."""
    subprocess.run(["cargo", "build", "--quiet", "--release", *targets], cwd=ROOT, check=True)
    return ROOT / "target/release" / output


def cpu_field(name: str) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")


def cpu_name() -> str:
    return cpu_field("model name") or platform.processor()


def machine() -> str:
    return f"{cpu_name()}, {os.cpu_count()} cores"


def cpu_has_bf16() -> bool:
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(cpu_field("flags").split())


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(str(cell) for cell in cells), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(names)
    print_row("---" for _ in names)


@dataclass(frozen=True)
class Cost:
    """What a whole command took: its time, and its peak of resident memory."""

    seconds: float
    megabytes: float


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
        return cls(args.binary or build("inkloom", "-p", "inkloom-cli"), args.shared)

    def corpus(self, name: str) -> Path:
        return self.shared / "corpora" / name

    def inkloom(self, *words: object) -> list[Report]:
        return json_lines([self.binary, *words, "--json"])

    def timed(self, *words: object) -> tuple[list[Report], float]:
        """The results of a command, and the seconds that all of it took."""
        return timed_json_lines([self.binary, *words, "--json"])

    def cost(self, *words: object, stdin: Path | None = None) -> Cost:
        return Cost(**json_lines([sys.executable, "-I", "-S", "-c", LAUNCHER, self.binary, *words], stdin)[-1])

    def training_rate(self, text: Path, model: Path, *flags: object) -> float:
        """Tokens a second over a whole run, start-up and checks included."""
        last = self.inkloom("train", text, "-o", model, "--force", *flags)[-1]
        return float(last["tokens"] / last["seconds"])

    def weight_uses(self, model: Path) -> int:
        """The multiply-adds that predict one token.

        The first layer's input is projected once for each distinct token and then looked up, so it is not counted.
        Nor are the convolutions of `gru-conv`, which add under 2%.
        """
        info = self.inkloom("info", model)[0]
        sizes: dict[str, int] = {tensor["name"]: math.prod(tensor["shape"]) for tensor in info["tensors"]}
        recurrent = sum(size for name, size in sizes.items() if "rnn.weight" in name and "ih_l0" not in name)
        steps: int = 1 if info["model"] in ("lstm", "gru") else info["window"]
        output = sizes["embedding.weight" if info["tie"] else "head.weight"]
        return steps * recurrent + sizes.get("projection.weight", 0) + output

    def peer(self, script: str, *words: object) -> Report:
        return json_lines([sys.executable, self.shared / "peers" / script, *words])[-1]
