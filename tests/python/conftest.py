import json
import subprocess
import sysconfig
from pathlib import Path

import pytest

import inkloom


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def places_file(repository):
    return repository / "samples" / "places.txt"


@pytest.fixture(scope="session")
def places(places_file):
    return places_file.read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="session")
def model(places_file):
    return inkloom.train(places_file, steps=80, hidden=48, progress=False)


@pytest.fixture(scope="session")
def prose_model():
    text = "The quick brown fox jumps over the lazy dog. " * 20
    return inkloom.train(text=text, layout="text", steps=80, hidden=32, progress=False)


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "places.safetensors"
    model.save(path)
    return path


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def program():
    """The command that the package installs."""
    return Path(sysconfig.get_path("scripts")) / "inkloom"


@pytest.fixture(scope="session")
def command(program):
    def run(*arguments, status=0):
        result = subprocess.run([program, *map(str, arguments)], capture_output=True, encoding="utf-8")
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def command_json(command):
    return lambda *arguments: [json.loads(line) for line in command(*arguments, "--json").stdout.splitlines()]
