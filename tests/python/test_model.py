import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import inkloom
from inkloom import _options


def test_samples_are_plain_data(model):
    samples = model.generate("Ab", n=np.int64(3), temperature=np.array([0.5, 1]), top_k=None)
    assert [sample.temperature for sample in samples] == [0.5] * 3 + [1] * 3
    assert all(str(sample) == sample.text and sample.text.startswith("Ab") for sample in samples)
    assert model.generate("Ab", n=3, temperature=[0.5, 1], seed=samples[0].seed) == samples
    assert list(pd.DataFrame(samples)["text"]) == list(map(str, samples))
    assert pickle.loads(pickle.dumps(samples)) == samples


def test_a_stream_is_one_sample_in_pieces(prose_model):
    pieces = list(prose_model.stream("The", length=200, seed=3))
    assert len(pieces) > 2
    assert "".join(pieces) == prose_model.generate("The", length=200, seed=3)[0].text
    with pytest.raises(ValueError, match="one sample"):
        prose_model.stream(n=2)


def test_score_takes_a_string_a_path_or_items(model):
    Path("two.txt").write_text("Ashford\nZzyzx\n")
    assert model.score("Ashford\nZzyzx") == model.score(Path("two.txt")) == model.score(pd.Series(["Ashford", "Zzyzx"]))
    likely, unlikely = model.score(["Ashford", "Zzyzx"], each=True)
    assert (likely.text, likely.characters) == ("Ashford", 8)
    assert likely.loss < unlikely.loss
    assert model.score(model.fill("Ash_ord"), each=True)[0].characters == 8


def test_a_gap_in_a_column_scores_as_none(model):
    first, second = model.score(["Ashford", "Zzyzx"], each=True)
    column = pd.Series([None, "Ashford", np.nan, " ", pd.NA, "Zzyzx", ""])
    assert model.score(column, each=True) == [None, first, None, None, None, second, None]
    assert model.score([None, ""], each=True) == [None, None]


def test_gaps_among_pairs_and_messages_keep_their_places():
    model = inkloom.train(pairs={"hello": "good day", "good day": "farewell"}, steps=1, hidden=16, progress=False)
    first, second = model.score([("hello", "good day"), ("good day", "farewell")], each=True)
    pairs = [("hello", None), ("hello", "good day"), None, (None, "farewell"), ("good day", "farewell")]
    assert model.score(pairs, each=True) == [None, first, None, None, second]
    assert model.score(["no tab", "hello\tgood day"], each=True) == [None, first]
    assert model.score(["hello", "good day", None, "farewell"], each=True, layout="chat") == [first, None, second]


@pytest.mark.parametrize(
    "text", ["a secret\nand another", "a secret " * 500, "a line of text with a secret in its middle"]
)
def test_text_in_the_place_of_a_path_is_explained_and_not_repeated(model, text):
    for call, advice in [
        (lambda: inkloom.train(text="some text", valid=text), "for `valid`.*save the text to a file"),
        (lambda: inkloom.train(text), "give the text itself as `text`"),
        (lambda: model.generate(exclude_file=text), "for `exclude_file`.*save the items to a file"),
    ]:
        with pytest.raises((ValueError, FileNotFoundError), match=f"a path was expected.*{advice}") as caught:
            call()
        assert "secret" not in str(caught.value)
    with pytest.raises(TypeError, match="a path was expected for `valid`, not list"):
        inkloom.train(text="some text", valid=[text])


def test_prose_is_scored_whole_or_by_line(prose_model):
    assert prose_model.score("The quick brown fox").loss < prose_model.score("xof nworb kciuq ehT").loss
    assert [score.text for score in prose_model.score("The fox\nThe dog", each=True)] == ["The fox", "The dog"]


def test_tokens_spell_the_text():
    model = inkloom.train(text="the cat sat. " * 20, layout="text", tokens="word", steps=1, hidden=16, progress=False)
    tokens = model.tokenize("the cat ☃ ace")
    assert "".join(tokens) == "the cat ☃ ace"
    assert " cat" in tokens
    assert [model.vocabulary[token] for token in model.encode("the cat ☃ ace")] == [t.replace("☃", "") for t in tokens]


def test_next_draws_its_plot(model):
    (distribution,) = model.next("Ab", temperature=1, top=1000, plot="next.svg")
    assert sum(entry.probability for entry in distribution.next) == pytest.approx(1, abs=1e-5)
    assert "<svg" in Path("next.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("method", ["generate", "stream", "next", "fill"])
def test_unknown_characters_warn_at_the_caller(model, method):
    with pytest.warns(UserWarning, match="'☃'") as caught:
        getattr(model, method)("A☃_")
    assert caught[0].filename == __file__


def test_copies_write_the_same(model, model_file):
    for other in (inkloom.load(model_file), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert list(map(str, other.generate(n=5, seed=1))) == list(map(str, model.generate(n=5, seed=1)))
        assert repr(other) == repr(model)


def test_save_replaces_only_a_model_unless_forced(model, prose_model):
    Path("notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="`force`"):
        model.save("notes.txt")
    assert Path("notes.txt").read_text() == "mine"
    model.save("notes.txt", force=True)
    prose_model.save("notes.txt")
    assert inkloom.load("notes.txt").layout == "text"


@pytest.mark.parametrize("text", ["[1]", '["a", "b"]', '{"text": "a"}'])
def test_a_string_is_never_json(model, text):
    assert [score.text for score in model.score(text, each=True)] == [text]


def test_mistakes_are_ordinary_exceptions(model, places_file):
    with pytest.raises(FileNotFoundError):
        inkloom.load("missing.safetensors")
    with pytest.raises(FileNotFoundError):
        model.save("missing/model.safetensors")
    with pytest.raises(ValueError, match="not an inkloom model"):
        inkloom.load(places_file)
    with pytest.raises(TypeError, match="inkloom.load"):
        inkloom.Model("places.safetensors")
    with pytest.raises(TypeError, match="'temprature'"):
        model.generate(temprature=None)
    with pytest.raises(ValueError, match="`top_p` must be"):
        model.generate(top_p=2)
    with pytest.raises(ValueError, match="cannot reply"):
        model.reply("hello")
    with pytest.raises(ValueError, match="constraints"):
        model.generate(pattern="Ab", n=2, novel=True)


def test_typed_keywords_are_the_librarys(model):
    def keywords_of(call):
        with pytest.raises(TypeError) as caught:
            call("text", unheard_of=1)
        return set(str(caught.value).partition("the options are ")[2].split(", "))

    assert keywords_of(inkloom.train) == {*_options.TrainOptions.__annotations__, "from_model"}
    assert keywords_of(model.generate) == set(_options.GenerateOptions.__annotations__)
    assert keywords_of(model.fill) == set(_options.FillOptions.__annotations__)
    assert keywords_of(model.next) == set(_options.NextOptions.__annotations__)
    assert keywords_of(model.score) == set(_options.ScoreOptions.__annotations__)


def test_the_stub_matches_the_extension():
    result = subprocess.run([sys.executable, "-m", "mypy.stubtest", "inkloom._native"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
