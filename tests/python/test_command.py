"""The installed command, and that Python gives what it gives."""

import json
import signal
import subprocess
from dataclasses import asdict
from pathlib import Path

import pytest

import inkloom


def test_one_seed_trains_the_same_model(command, places_file, model_file):
    command("train", places_file, "--steps", 80, "--hidden", 48, "-o", "same.safetensors")
    assert Path("same.safetensors").read_bytes() == model_file.read_bytes()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--temperature", "0.5,1.2", "--top-k", 8], {"temperature": (0.5, 1.2), "top_k": 8}),
        (["--novel", "--ends-with", "ton"], {"novel": True, "ends_with": "ton"}),
    ],
)
def test_one_seed_gives_the_same_samples(command_json, model, model_file, flags, options):
    printed = command_json("generate", model_file, "B", "-n", 6, "--seed", 7, *flags)
    samples = model.generate("B", n=6, seed=7, **options)
    assert samples == [inkloom.Sample(**sample, label=None) for sample in printed]


def test_fill_next_and_score_agree(command_json, model, model_file, places_file):
    filled = command_json("fill", model_file, "Ab__rd", "-n", 3)
    assert [sample.text for sample in model.fill("Ab__rd", n=3)] == [sample["text"] for sample in filled]
    for returned, printed in zip(model.next("Ab"), command_json("next", model_file, "Ab"), strict=True):
        assert asdict(returned) == printed | {"next": [token | {"bytes": None} for token in printed["next"]]}
    assert [asdict(model.score(places_file))] == command_json("score", model_file, places_file)


def test_version_and_exit_statuses(command):
    assert command("--version").stdout.split() == ["inkloom", inkloom.__version__]
    assert "missing.safetensors" in command("generate", "missing.safetensors", status=1).stderr
    assert "--wrong" in command("generate", "--wrong", status=2).stderr


def test_ctrl_c_saves_the_run_of_the_command(program, places_file):
    arguments = [program, "train", places_file, "--steps", "1e9", "--hidden", "16", "--json"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert process.returncode == 130
    assert not inkloom.load(json.loads(output.splitlines()[-1])["model"]).finished
    assert "--json --resume" in errors


@pytest.mark.parametrize("shell", ["bash", "elvish", "fish", "powershell", "zsh"])
def test_completions_name_commands_and_flags(command, shell):
    script = command("completions", shell).stdout
    assert "export" in script
    assert "label-column" in script


def test_bash_completes_a_flag(command):
    ask = 'COMP_WORDS=(inkloom generate --temp); COMP_CWORD=2; _inkloom inkloom --temp generate; echo "${COMPREPLY[@]}"'
    script = command("completions", "bash").stdout + ask
    assert subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout.split() == ["--temperature"]
