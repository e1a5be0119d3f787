import copy
import pickle
import signal
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import inkloom

QUICK = {"steps": 5, "hidden": 16, "progress": False}


def test_every_source_of_the_same_items_trains_alike(places, places_file):
    with places_file.open(encoding="utf-8") as opened:
        sources = [
            {"inputs": str(places_file)},
            {"inputs": [places_file]},
            {"text": "\n".join(places)},
            {"lines": opened},
            {"lines": (place for place in places)},
            {"lines": np.array(places)},
            {"lines": [None, "", *places, float("nan")]},
            {"lines": pd.Series([*places, None], dtype="string")},
        ]
        first, *others = [inkloom.train(**source, **QUICK).history for source in sources]
    assert all(history == first for history in others)
    assert not list(Path().iterdir())


PAIRS = [("hello", "good day"), ("goodbye", "farewell")]


@pytest.mark.parametrize(
    "source",
    [
        {"pairs": PAIRS},
        {"pairs": dict(PAIRS)},
        {"pairs": pd.DataFrame(PAIRS, columns=["query", "answer"])},
        {"lines": ["hello", "good day", "goodbye", "farewell"], "layout": "chat"},
    ],
)
def test_pairs_are_learnt(source):
    model = inkloom.train(**source, steps=150, hidden=32, progress=False)
    assert model.reply("goodbye", temperature=0)[0].text == "farewell"
    assert "".join(model.stream_reply("hello", temperature=0)) == "good day"
    right, wrong = model.score([("hello", "good day"), ("hello", "farewell")], each=True)
    assert right.query == "hello"
    assert right.loss < wrong.loss


def test_labels_steer_and_may_be_numbers():
    model = inkloom.train(lines=["Rex", "Tom"], labels=np.array([1, 2]), steps=150, hidden=32, progress=False)
    assert model.labels == ["1", "2"]
    assert [model.generate(label=label, temperature=0)[0].text for label in (1, "2")] == ["Rex", "Tom"]


def test_a_column_may_be_a_number():
    Path("pets.csv").write_text("kind,name\ndog,xx\ncat,yy\n")
    assert set("".join(inkloom.train("pets.csv", column=2, header=True, **QUICK).vocabulary)) == {"x", "y"}


@pytest.mark.parametrize("time", [600, "10m", timedelta(minutes=10), np.float32(600)])
def test_a_time_has_several_forms(time):
    assert "--time 600" in inkloom.train(lines=["Rex"], time=time, **QUICK).command


def test_fine_tuning_takes_a_model_or_its_file(model, model_file):
    held, loaded = (
        inkloom.train(lines=["Øresund"], from_model=parent, steps=5, progress=False) for parent in (model, model_file)
    )
    assert held.vocabulary == [*model.vocabulary, "Ø"]
    assert held.history == loaded.history


def test_output_and_plot_are_written_and_guarded():
    Path("pets.txt").write_text("Rex\nTom\n")
    model = inkloom.train("pets.txt", output="pets.safetensors", plot="loss.svg", **QUICK)
    assert inkloom.load(model.file).history == model.history
    assert "<svg" in Path("loss.svg").read_text()
    with pytest.raises(ValueError, match="use `force`"):
        inkloom.train("pets.txt", output="pets.safetensors", **QUICK)
    with pytest.raises(ValueError, match="also an input"):
        inkloom.train("pets.txt", output="pets.txt", force=True, **QUICK)
    assert inkloom.train("pets.txt", output=Path("pets.safetensors"), force=True, **QUICK).finished


def test_a_run_overwrites_neither_its_parent_nor_its_own_model(model):
    model.save("parent.safetensors")
    run = {"lines": ["Rex"], "steps": 5, "force": True, "progress": False}
    with pytest.raises(ValueError, match="also an input"):
        inkloom.train(**run, from_model=inkloom.load("parent.safetensors"), output="./parent.safetensors")
    Path("folder").mkdir()
    for plot in ("./o.svg", "folder/../o.svg"):
        with pytest.raises(ValueError, match="same file"):
            inkloom.train(**run, output="o.svg", plot=plot)


def test_each_message_of_a_chat_is_one_turn():
    model = inkloom.train(lines=["hi", None, "yo\nyo", "bye"], layout="chat", **QUICK)
    assert "\n" in model.vocabulary
    scores = model.score(iter(["hi", "yo\nyo", "bye"]), each=True)
    assert [(score.query, score.text) for score in scores] == [("hi", "yo\nyo"), ("yo\nyo", "bye")]
    assert model.score(["hi", "yo"]) == model.score([("hi", "yo")]) == model.score("hi\nyo")
    assert model.score(["hi\tyo\nyo"], layout="pairs") == model.score({"hi": "yo\nyo"})


def press_ctrl_c_after(steps, seen):
    def watch(progress):
        seen.append(progress.steps)
        if progress.steps >= steps:
            signal.raise_signal(signal.SIGINT)

    return watch


def test_ctrl_c_keeps_what_was_learnt():
    endless = {"steps": 1e9, "schedule": "constant", "hidden": 32}
    model = inkloom.train(lines=["Llanfair"], **endless, progress=press_ctrl_c_after(500, []))
    assert not model.finished
    assert model.generate(temperature=0)[0].text == "Llanfair"


def test_an_interrupted_run_resumes():
    run, before, after = {"lines": ["Llanfair"], "steps": 1e9, "hidden": 16, "output": "run.safetensors"}, [], []
    inkloom.train(**run, progress=press_ctrl_c_after(1000, before))
    with pytest.raises(ValueError, match="add `resume`"):
        inkloom.train(**run)
    inkloom.train(**run, resume=True, progress=press_ctrl_c_after(0, after))
    assert after[0] > before[-1]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, TypeError, "exactly one"),
        ({"text": "a", "lines": ["a"]}, TypeError, "exactly one"),
        ({"inputs": "missing.txt"}, FileNotFoundError, "missing.txt"),
        ({"inputs": "Once upon\na time"}, ValueError, "`text`"),
        ({"inputs": pd.Series(["Rex"])}, TypeError, "`lines`"),
        ({"lines": ["a"], "seed": 2**70}, ValueError, "`seed`"),
        ({"text": ["a"]}, TypeError, "`lines`"),
        ({"text": "a", "labels": ["a"]}, TypeError, "`labels`"),
        ({"lines": "Rex"}, TypeError, "not str"),
        ({"lines": [b"Rex"]}, TypeError, "not bytes"),
        ({"lines": pd.DataFrame({"name": ["Rex"]})}, TypeError, "not DataFrame"),
        ({"lines": []}, ValueError, "the items"),
        ({"lines": ["a"], "labels": ["a", "b"]}, ValueError, "2 labels"),
        ({"lines": ["a"], "column": "name"}, ValueError, "belong to files"),
        ({"pairs": ["ab"]}, TypeError, "each pair"),
        ({"pairs": [("a", "b", "c")]}, ValueError, "3 parts"),
        ({"pairs": PAIRS, "layout": "lines"}, ValueError, "`layout`"),
        ({"lines": ["a"], "hiden": 8}, TypeError, "'hiden'"),
        ({"lines": ["a"], "hidden": "wide"}, TypeError, "`hidden`"),
        ({"lines": ["a"], "hidden": -1}, ValueError, "`hidden`"),
        ({"lines": ["a"], "min_count": 0}, ValueError, "`min_count` must be at least 1"),
        ({"lines": ["a"], "lr": float("nan")}, ValueError, "`lr`"),
        ({"lines": ["a"], "model": "rnn"}, ValueError, "gru-conv"),
        ({"lines": ["a"], "resume": True}, ValueError, "`output`"),
    ],
)
def test_mistakes_are_ordinary_exceptions(arguments, error, message):
    with pytest.raises(error, match=message):
        inkloom.train(**QUICK | arguments)


def test_fingerprints_are_saved_beside_the_model_and_not_pickled():
    model = inkloom.train(lines=["Rex", "Tom"], **QUICK)
    model.save("pets.safetensors")
    assert Path("pets.safetensors.fingerprints").stat().st_mode & 0o777 == 0o600
    for knowing in (model, copy.deepcopy(model), inkloom.load("pets.safetensors")):
        assert knowing.generate(novel=True)[0].copied == 0
    with pytest.raises(ValueError, match="pickles"):
        pickle.loads(pickle.dumps(model)).generate(novel=True)
    embedding = inkloom.train(lines=["Rex", "Tom"], fingerprints=True, **QUICK)
    assert pickle.loads(pickle.dumps(embedding)).generate(novel=True)


def test_a_failed_run_frees_its_output_and_hands_over_its_best_model():
    run = {"lines": ["Rex"], "output": "run.safetensors", **QUICK}
    with pytest.raises(RuntimeError, match="diverged") as kept:
        inkloom.train(**run, lr=1e9)
    assert inkloom.train(**run).finished
    assert not kept.value.best.finished
