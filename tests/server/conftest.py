"""Small models, and servers of them on loopback ports."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("INKLOOM_BIN", str(ROOT / "target/debug/inkloom"))
MARKUP = '<script>document.title="ran"</script><img src=x onerror=alert(1)>\x1b[31m\x1b]0;title\x07 end'

CORPORA = {
    "places": ("lines", (ROOT / "samples/places.txt").read_text(encoding="utf-8")),
    "prose": ("text", "The tide came in over the flats, and the gulls rose with it. The ferry waited. " * 20),
    "pairs": ("pairs", "你好\t你也好\n再见\t明天见\n" * 20),
    "markup": ("lines", f"{MARKUP}\n" * 20),
}


@dataclass
class Server:
    port: int
    pid: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"


@pytest.fixture(scope="session")
def binary():
    return BINARY


@pytest.fixture(scope="session")
def markup():
    """The only item that the model `markup` knows."""
    return MARKUP


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    paths = {name: folder / f"{name}.safetensors" for name in CORPORA}
    for name, (layout, text) in CORPORA.items():
        flags = ["--as", layout, "--steps", "200", "--hidden", "64", "--holdout", "0", "--threads", "1"]
        subprocess.run([BINARY, "train", "-", "-o", paths[name], *flags], input=text.encode(), check=True)
    return paths


@pytest.fixture(scope="session")
def talker(tmp_path_factory):
    """A fine-tune on chats in which `bot` must recall, two turns later, the name that `me` gave."""
    folder = tmp_path_factory.mktemp("talker")
    lines = []
    for day, name in enumerate(["Ann", "Bob", "Eve"] * 2, start=13):
        turns = [f"me: I am {name}", "bot: hello", "me: who am I", f"bot: {name}"]
        lines += [f"{day}/03/2024, 10:0{minute} - {turn}\n" for minute, turn in enumerate(turns)]
    (folder / "chat.txt").write_text("".join(lines))
    flags = ["--tune", "full", "--steps", "400", "--lr", "0.01", "--batch", "4", "--window", "128", "--threads", "1"]
    base, path = ROOT / "crates/inkloom/tests/fixtures/qwen3", folder / "talker.safetensors"
    subprocess.run([BINARY, "train", folder / "chat.txt", "--from", base, "-o", path, *flags], check=True)
    return path


@pytest.fixture(scope="session")
def cli(models):
    """Runs `generate` or `reply` on a model, and gives its samples."""

    def run(command, model, *arguments):
        output = subprocess.check_output([BINARY, command, models[model], *arguments, "--json"])
        return [json.loads(line) for line in output.splitlines()]

    return run


@pytest.fixture(scope="session")
def serve(models):
    @contextmanager
    def start(*flags, key=None):
        environment = {name: value for name, value in os.environ.items() if name != "INKLOOM_API_KEY"}
        environment |= {"INKLOOM_API_KEY": key} if key else {}
        command = [BINARY, "serve", *models.values(), "--port", "0", *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
            try:
                first_line = process.stderr.readline()
                address = re.search(r"http://127\.0\.0\.1:(\d+)/", first_line)
                assert address, first_line
                yield Server(int(address[1]), process.pid)
            finally:
                process.kill()

    return start


@pytest.fixture(scope="session")
def server(serve):
    with serve() as running:
        yield running
