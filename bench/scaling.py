"""Measures how inkloom scales with the size of its input, its format and the threads, and prints it as Markdown.

    python bench/scaling.py [--only sizes|formats|threads...] [--max-megabytes N]

The formats need openpyxl. The texts are written to the temporary folder, at most 1 GB at a time.
"""

import argparse
import csv
import gzip
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from common import Cost, Setup, machine, print_header, print_row
from speed import STREAM

# So little to learn that the time is that of getting ready.
ONE_STEP = "--steps 1 --hidden 64 --embed 64 --batch 8"
PROSE = {"English": (["tinyshakespeare.txt"], "\n\n"), "Chinese": (["xiyouji.txt", "novels/sanguo.txt"], "\n")}
PROSE_MEGABYTES, FORMAT_MEGABYTES = (10, 100, 1000), (1, 10, 100)
LIST_LINES, BYTES_IN_A_LINE = (100_000, 1_000_000, 10_000_000), 14
FILES_IN_A_FOLDER = 1000
# The automatic settings depend on the machine's speed, so those of one run are fixed here.
AUTOMATIC = "--layers 1 --hidden 384 --embed 128 --window 32 --batch 64 --optimizer muon --dropout 0.05"
TRAININGS = [
    ("Default settings", "tinyshakespeare.txt", f"{AUTOMATIC} --tie false"),
    ("Default settings", "novels/sanguo.txt", f"{AUTOMATIC} --tie true"),
    ("2 × 256 LSTM", "tinyshakespeare.txt", STREAM),
]


def shuffled(paragraphs: list[bytes], megabytes: int) -> Iterator[list[bytes]]:
    """Rounds of the paragraphs, each in a new order, up to a size. Unlike real text, more of it brings no new words."""
    generator, left, whole = random.Random(0), megabytes * 1_000_000, sum(map(len, paragraphs))
    while left > 0:
        order = generator.sample(paragraphs, len(paragraphs))
        if left < whole:
            order = order[: sum(end <= left for end in itertools.accumulate(map(len, order)))]
        yield order
        left -= whole


def write_lines(path: Path, rows: list[str], encoding: str = "utf-8") -> None:
    path.write_text("\n".join(rows), encoding=encoding)


def write_delimited(path: Path, rows: list[str], delimiter: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(rows)])


def records(rows: list[str]) -> list[str]:
    return [json.dumps({"id": number, "text": row}, ensure_ascii=False) for number, row in enumerate(rows)]


def write_json(path: Path, rows: list[str]) -> None:
    write_lines(path, ["[", ",\n".join(records(rows)), "]"])


def write_json_lines(path: Path, rows: list[str]) -> None:
    write_lines(path, records(rows))


def write_gzip(path: Path, rows: list[str]) -> None:
    path.write_bytes(gzip.compress("\n".join(rows).encode(), compresslevel=1))


def write_folder(path: Path, rows: list[str]) -> None:
    path.mkdir()
    for number in range(FILES_IN_A_FOLDER):
        write_lines(path / f"{number}.txt", rows[number::FILES_IN_A_FOLDER])


def write_workbook(path: Path, rows: list[str]) -> None:
    import openpyxl

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in [("id", "text"), *enumerate(rows)]:
        sheet.append(row)
    workbook.save(path)


@dataclass(frozen=True)
class Format:
    name: str
    write: Callable[[Path, list[str]], None]
    flags: str = ""
    most_megabytes: int = max(FORMAT_MEGABYTES)


FORMATS = [
    Format("txt", write_lines),
    Format("gbk", partial(write_lines, encoding="gbk"), "--encoding gbk"),
    Format("csv", partial(write_delimited, delimiter=",")),
    Format("tsv", partial(write_delimited, delimiter="\t")),
    Format("json", write_json),
    Format("jsonl", write_json_lines),
    Format("gz", write_gzip),
    Format("folder", write_folder),
    Format("stdin", write_lines),
    Format("xlsx", write_workbook, most_megabytes=10),
]


@contextmanager
def busy_process() -> Iterator[None]:
    # It also ends by itself, should this script be killed.
    loop = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"
    with subprocess.Popen([sys.executable, "-c", loop]) as process:
        try:
            yield
        finally:
            process.kill()


def cost_cells(cost: Cost, base: Cost | None) -> list[str]:
    ratios = [f"{cost.seconds / base.seconds:.1f}", f"{cost.megabytes / base.megabytes:.1f}"] if base else ["", ""]
    return [f"{cost.seconds:.2f}", f"{cost.megabytes:,.0f}", *ratios]


class Scaling:
    def __init__(self, setup: Setup, folder: Path, max_megabytes: float, seconds: float) -> None:
        self.setup, self.folder, self.max_megabytes, self.seconds = setup, folder, max_megabytes, seconds
        self.model = folder / "model.safetensors"

    def capped(self, sizes: tuple[int, ...], megabytes_in_one: float = 1) -> list[int]:
        return [size for size in sizes if size * megabytes_in_one <= self.max_megabytes]

    def paragraphs(self, language: str) -> list[bytes]:
        names, separator = PROSE[language]
        text = separator.join(self.setup.corpus(name).read_text(encoding="utf-8-sig") for name in names)
        return [(part.strip() + separator).encode() for part in text.split(separator) if part.strip()]

    def write_prose(self, path: Path, language: str, megabytes: int) -> None:
        with path.open("wb") as file:
            file.writelines(b"".join(order) for order in shuffled(self.paragraphs(language), megabytes))

    def write_list(self, path: Path, lines: int) -> None:
        """Two names on a line, so that nearly all lines differ."""
        names, generator = self.setup.corpus("names.txt").read_bytes().split(), random.Random(0)
        with path.open("wb") as file:
            for written in range(0, lines, len(names)):
                surnames = generator.choices(names, k=min(len(names), lines - written))
                file.write(b"\n".join(map(b" ".join, zip(names, surnames, strict=False))) + b"\n")

    def start(self, source: Path | str, *flags: str, stdin: Path | None = None) -> Cost:
        return self.setup.cost("train", source, "-o", self.model, "--force", *ONE_STEP.split(), *flags, stdin=stdin)

    def sizes(self) -> None:
        print("\nA whole `train --steps 1`. Ratios are to the size before, so 10 or less is linear.")
        print_header("Text", "Size", "Tokens", "Seconds", "Peak MB", "Time ratio", "Memory ratio")
        path = self.folder / "text.txt"
        earlier: dict[tuple[str, str], Cost] = {}

        def report(text: str, size: str, tokens: str) -> None:
            cost = self.start(path, "--tokens", tokens)
            print_row([text, size, tokens, *cost_cells(cost, earlier.get((text, tokens)))])
            earlier[text, tokens] = cost

        for language, megabytes in itertools.product(PROSE, self.capped(PROSE_MEGABYTES)):
            self.write_prose(path, language, megabytes)
            for tokens in ("char", "word"):
                report(f"{language} prose", f"{megabytes:,} MB", tokens)
        for lines in self.capped(LIST_LINES, BYTES_IN_A_LINE / 1e6):
            self.write_list(path, lines)
            report("List", f"{lines:,} lines", "char")

    def start_from(self, form: Format, rows: list[str]) -> Cost:
        path = self.folder / "input" / f"text.{form.name}"
        path.parent.mkdir()
        form.write(path, rows)
        # As lines, every format gives the same items, so that only the reading differs.
        flags = ["--as", "lines", *form.flags.split()]
        cost = self.start("-", *flags, stdin=path) if form.name == "stdin" else self.start(path, *flags)
        shutil.rmtree(path.parent)
        return cost

    def formats(self) -> None:
        print("\nA whole `train --steps 1` on the same Chinese paragraphs in each format. Ratios are to txt.")
        print_header("Format", "Text", "Seconds", "Peak MB", "Time ratio", "Memory ratio")
        # Only what every format can hold: GBK lacks some characters, and a workbook takes no control characters.
        texts = (paragraph.decode().encode("gbk", "ignore").decode("gbk") for paragraph in self.paragraphs("Chinese"))
        paragraphs = ["".join(filter(str.isprintable, text)).encode() for text in texts]
        for megabytes in self.capped(FORMAT_MEGABYTES):
            rows = [row.decode() for order in shuffled(paragraphs, megabytes) for row in order]
            plain = None
            for form in FORMATS:
                if megabytes <= form.most_megabytes:
                    cost = self.start_from(form, rows)
                    print_row([form.name, f"{megabytes} MB", *cost_cells(cost, plain)])
                    plain = plain or cost

    def threads(self) -> None:
        fair_share = min(1, (os.cpu_count() or 1) / 3)
        print(f"\nTokens a second in training. Beside a busy process, two threads' fair share is {fair_share:.0%}.")
        print_header("Model", "Text", "1 thread", "2 threads", "Ratio", "2 threads and a busy process", "Share")
        for name, text, flags in TRAININGS:
            words = [*flags.split(), "--time", self.seconds, "--threads"]
            rate = partial(self.setup.training_rate, self.setup.corpus(text), self.model, *words)
            one, two = rate(1), rate(2)
            with busy_process():
                busy = rate(2)
            figures = [f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}", f"{busy:,.0f}", f"{busy / two:.0%}"]
            print_row([name, f"`{Path(text).name}`", *figures])


def main() -> None:
    sections = ["sizes", "formats", "threads"]
    parser = argparse.ArgumentParser(description=__doc__)
    Setup.add_arguments(parser)
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--max-megabytes", type=float, default=max(PROSE_MEGABYTES), help="leave out larger texts")
    parser.add_argument("--seconds", type=float, default=8, help="of each run under threads")
    args = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        scaling = Scaling(Setup.from_arguments(args), Path(folder), args.max_megabytes, args.seconds)
        for name in args.only:
            section: Callable[[], None] = getattr(scaling, name)
            section()


if __name__ == "__main__":
    main()
