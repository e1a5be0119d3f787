"""Times every feature through every interface that has it, and prints the rates as Markdown.

    python bench/interfaces.py [--only VERB...]

Run it with a Python that has this checkout's inkloom (`pip install .`), on an otherwise idle machine.
"""

import argparse
import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from common import (
    FORWARD_FLOP,
    TRAINING_FLOP,
    Report,
    Setup,
    build,
    json_lines,
    machine,
    print_header,
    print_row,
    timed_json_lines,
)

import inkloom

LEGEND = (
    "The CLI's time is that of the whole command, and its `load` is `info`. The others have the model loaded: Rust "
    "makes the first call of a new process, while Python and HTTP repeat theirs. Training includes reading, checks and "
    "saving, and HTTP scores with `/v1/trace`. Yardsticks are for Rust, but for Python where they are a file's reading."
)
UNITS = {
    "train": "tokens",
    "generate": "tokens",
    "reply": "tokens",
    "score": "tokens",
    "fill": "blanks",
    "load": "MB",
    "export": "MB",
}
REPEAT_SECONDS, MOST_REPEATS = 0.4, 9
LONGEST_TRACE = 20_000
STREAMING_FLOOR = 0.6


@dataclass(frozen=True, eq=False)
class Job:
    """One call, with the options as Python's keywords."""

    verb: str
    model: str
    argument: str = ""  # a prompt, or for `train` and `score` a path within the corpora
    options: Report = field(default_factory=dict)
    characters: int | None = None  # to score only the opening of a text
    against: "Job | None" = None  # the plain job that is its yardstick
    streamed: bool = False  # over HTTP alone, with a client for each sample


def train(model: str, text: str, /, **options: object) -> Job:
    return Job("train", model, text, options)


def write(model: str, prompt: str = "", verb: str = "generate", **options: object) -> Job:
    return Job(verb, model, prompt, {**options, "seed": 1})


def constrained(plain: Job, **constraints: object) -> Job:
    return replace(plain, options=plain.options | constraints, against=plain)


SMALL, LARGE = "novels/kokoro_ja.txt", "novels/sanguo.txt"
TRAININGS = {
    job.model: job
    for job in [
        train("lstm", LARGE, hidden=256, batch=32, steps=100),
        train("small-lstm", SMALL, hidden=128, batch=16, steps=200),
        train("odd-lstm", SMALL, hidden=200, batch=7, steps=200),
        train("word-lstm", LARGE, tokens="word", hidden=256, batch=32, steps=30),
        train("gru", LARGE, model="gru", hidden=256, batch=32, steps=100),
        train("window-lstm", SMALL, model="window-lstm", batch=256, steps=20),
        train("bigru", SMALL, model="bigru", batch=256, steps=8),
        train("gru-conv", SMALL, model="gru-conv", batch=256, steps=15),
        train("cities", "lists/world-cities.csv", column="name", hidden=128, batch=32, steps=300),
        train("couplets", "pairs/couplets.tsv", hidden=128, batch=32, steps=150),
    ]
}
LENGTHS = {"lstm": 5000, "small-lstm": 5000, "odd-lstm": 5000, "word-lstm": 2000, "gru": 5000}
LENGTHS |= {"window-lstm": 400, "bigru": 400, "gru-conv": 400}
ONE = {model: write(model, length=length) for model, length in LENGTHS.items()}
MANY, PASSAGES, TOWNS = write("lstm", n=32, length=1000), write("lstm", n=8, length=200), write("cities", n=1000)
JOBS = [
    *TRAININGS.values(),
    *ONE.values(),
    MANY,
    replace(MANY, against=MANY, streamed=True),
    TOWNS,
    constrained(TOWNS, pattern="[A-Z][a-z]{3,8}burg"),
    constrained(TOWNS, novel=True),
    constrained(PASSAGES, pattern=r"(\p{Han}{7}[，。]){25}"),
    constrained(PASSAGES, contains="孔明"),
    constrained(PASSAGES, novel=True),
    write("couplets", "白日依山尽", "reply"),
    write("couplets", "白日依山尽", "reply", n=500),
    Job("score", "lstm", LARGE),
    Job("score", "lstm", LARGE, characters=LONGEST_TRACE),
    Job("score", "odd-lstm", SMALL),
    Job("score", "word-lstm", LARGE, characters=LONGEST_TRACE),
    Job("score", "window-lstm", SMALL, characters=3000),
    Job("fill", "lstm", "话说天下大_，分久必_，合久必分。", against=ONE["lstm"]),
    Job("fill", "gru-conv", "先生は何とも_えなかった。", against=ONE["gru-conv"]),
    *(Job(verb, model) for verb in ("load", "export") for model in ("small-lstm", "word-lstm", "bigru")),
]


def flags(options: Report) -> list[str]:
    words = []
    for name, value in options.items():
        words.append("-n" if name == "n" else f"--{name.replace('_', '-')}")
        words += [] if value is True else [str(value)]
    return words


def describe(job: Job) -> str:
    text = f"`{Path(job.argument).name}`" if job.verb in ("train", "score") else job.argument
    shown = " ".join(flags({name: value for name, value in job.options.items() if name not in ("seed", "model")}))
    parts = [
        text,
        job.characters and f"first {job.characters:,} characters",
        shown and f"`{shown}`",
        job.streamed and "a streaming client each",
    ]
    return ", ".join(part for part in parts if part)


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_seconds(run: Callable[[], float]) -> float:
    """Short jobs are repeated, since one run of them is mostly noise."""
    times = [run()]
    while sum(times) < REPEAT_SECONDS and len(times) < MOST_REPEATS:
        times.append(run())
    return statistics.median(times)


@contextmanager
def serving(binary: Path, model: Path) -> Iterator[int]:
    """Gives the port of a new server on loopback."""
    with subprocess.Popen([binary, "serve", model, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            first_line = server.stderr.readline() if server.stderr else ""
            address = re.search(r"127\.0\.0\.1:(\d+)/$", first_line)
            if not address:
                sys.exit(first_line)
            yield int(address[1])
        finally:
            server.terminate()


async def post(port: int, route: str, fields: Report) -> bytes:
    body = json.dumps(fields).encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    # An HTTP/1.0 answer has no chunk framing, so the client needs no parser and takes little from the server's cores.
    writer.write(f"POST /v1/{route} HTTP/1.0\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
    response = await reader.read()
    writer.close()
    return response


async def post_together(port: int, route: str, requests: list[Report]) -> float:
    start = time.perf_counter()
    responses = await asyncio.gather(*(post(port, route, fields) for fields in requests))
    seconds = time.perf_counter() - start
    for fields, response in zip(requests, responses, strict=True):
        is_cut_short = fields.get("stream") and not response.rstrip().endswith(b"[DONE]")
        if is_cut_short or not response.startswith(b"HTTP/1.0 200"):
            sys.exit(f"a request failed: {response[-300:]!r}")
    return seconds


class Interfaces:
    """Each of `cli`, `rust`, `python` and `http` gives the seconds that a job takes, or None if it cannot do it."""

    def __init__(self, setup: Setup, example: Path, folder: Path) -> None:
        self.setup, self.example, self.folder = setup, example, folder
        self.work: dict[Job, float] = {}
        self.rust_rates: dict[Job, float] = {}

    def model(self, job: Job) -> Path:
        path = self.folder / f"{job.model}.safetensors"
        if job.verb != "train" and not path.exists():
            self.command(TRAININGS[job.model])
        return path

    def argument(self, job: Job) -> str:
        if job.verb == "export":
            return str(self.folder / "export.onnx")
        if job.characters:
            opening = self.setup.corpus(job.argument).read_text(encoding="utf-8-sig")[: job.characters]
            (self.folder / "opening.txt").write_text(opening, encoding="utf-8")
            return str(self.folder / "opening.txt")
        return str(self.setup.corpus(job.argument)) if job.verb in ("train", "score") else job.argument

    def command(self, job: Job) -> float:
        """Also notes the job's work, which a fixed seed makes the same through every interface."""
        model, argument = self.model(job), self.argument(job)
        words = {
            "train": ["train", argument, "-o", model, "--force", "--json"],
            "load": ["info", model],
            "export": ["export", model, "-o", argument, "--force"],
        }.get(job.verb, [job.verb, model, argument, "--json"])
        results, seconds = timed_json_lines([self.setup.binary, *words, *flags(job.options)])
        if UNITS[job.verb] == "tokens":
            self.work[job] = sum(result["tokens"] for result in (results[-1:] if job.verb == "train" else results))
        else:
            self.work[job] = argument.count("_") if job.verb == "fill" else model.stat().st_size / 1e6
        return seconds

    def cli(self, job: Job) -> float:
        return median_seconds(partial(self.command, job))

    def rust(self, job: Job) -> float:
        call = {"verb": job.verb, "model": str(self.model(job)), "argument": self.argument(job), "options": job.options}
        return median_seconds(lambda: float(json_lines([self.example, json.dumps(call)])[0]["seconds"]))

    def python(self, job: Job) -> float:
        model, argument = self.model(job), self.argument(job)
        call: Callable[[], object]
        if job.verb == "train":
            call = partial(inkloom.train, argument, output=model, force=True, progress=False, **job.options)
        elif job.verb == "load":
            call = partial(inkloom.load, model)
        else:
            options = {"force": True} if job.verb == "export" else job.options
            method = getattr(inkloom.load(model), job.verb)
            call = partial(method, Path(argument) if job.verb == "score" else argument, **options)
        return median_seconds(partial(seconds_of, call))

    def http(self, job: Job) -> float | None:
        requests: list[Report]
        if job.streamed:
            alone = {**job.options, "prompt": job.argument, "n": 1, "stream": True}
            route, requests = "completions", [{**alone, "seed": seed} for seed in range(job.options["n"])]
        elif job.verb == "generate":
            route, requests = "completions", [{"prompt": job.argument, **job.options}]
        elif job.verb == "reply":
            messages = [{"role": "user", "content": job.argument}]
            route, requests = "chat/completions", [{"messages": messages, **job.options}]
        elif job.verb == "score" and job.characters:
            route, requests = "trace", [{"text": Path(self.argument(job)).read_text(encoding="utf-8")}]
        else:
            return None
        with serving(self.setup.binary, self.model(job)) as port:
            return median_seconds(lambda: asyncio.run(post_together(port, route, requests)))

    def rate(self, job: Job, interface: Callable[[Job], float | None]) -> float | None:
        seconds = interface(job)
        if job not in self.work:
            self.command(job)
        return seconds and self.work[job] / seconds

    def rust_rate(self, job: Job) -> float:
        """Measured once, as other rows take it for their yardstick."""
        if job not in self.rust_rates:
            self.rust_rates[job] = self.rate(job, self.rust) or 0
        return self.rust_rates[job]

    def yardstick(self, job: Job, rate: float) -> str:
        if job.against:
            share = rate / self.rust_rate(job.against)
            if job.verb == "fill":
                return f"a blank costs {1 / share:,.0f} generated tokens"
            if job.streamed:
                return f"{share:.0%} of one call in Rust; the floor is {STREAMING_FLOOR:.0%}"
            return f"{share:.0%} of the unconstrained rate"
        if UNITS[job.verb] == "MB":
            reading = median_seconds(partial(seconds_of, self.model(job).read_bytes))
            return f"{self.work[job] / rate / reading:.1f}× the time to read the {self.work[job]:.1f} MB file"
        flop = (TRAINING_FLOP if job.verb == "train" else FORWARD_FLOP) * self.setup.weight_uses(self.model(job))
        speed = f"{rate * flop / 1e9:.0f} GFLOP/s"
        return f"{speed}; {rate / self.rust_rate(TRAININGS[job.model]):.1f}× training" if job.verb == "score" else speed

    def report(self, job: Job) -> None:
        cli = rust = python = None
        if not job.streamed:
            cli, rust, python = self.rate(job, self.cli), self.rust_rate(job), self.rate(job, self.python)
        http = self.rate(job, self.http)
        rates = [f"{rate:,.0f}" if rate else "" for rate in (cli, rust, python, http)]
        # The plain read is repeated in this process, so only Python's rate is as warm as it is.
        yardstick = self.yardstick(job, (python if UNITS[job.verb] == "MB" else rust) or http or 0)
        print_row([job.verb, job.model, describe(job), f"{UNITS[job.verb]}/s", *rates, yardstick])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Setup.add_arguments(parser)
    parser.add_argument("--example", type=Path, help="a built `timed` example, in place of a fresh release build")
    parser.add_argument("--only", nargs="+", choices=UNITS, default=UNITS)
    args = parser.parse_args()
    setup, example = Setup.from_arguments(args), args.example or build("examples/timed", "--example", "timed")

    print(f"{machine()}. {LEGEND}")
    print_header("Job", "Model", "With", "Unit", "CLI", "Rust", "Python", "HTTP", "Yardstick")
    with tempfile.TemporaryDirectory() as folder:
        interfaces = Interfaces(setup, example, Path(folder))
        for job in JOBS:
            if job.verb in args.only:
                interfaces.report(job)


if __name__ == "__main__":
    main()
