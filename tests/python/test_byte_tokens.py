"""A pretrained model, whose tokens need not be whole characters."""

from pathlib import Path

import pytest

import inkloom

FIXTURE = Path(__file__).parents[2] / "crates/inkloom/tests/fixtures/qwen3"


@pytest.fixture(scope="module")
def base():
    return inkloom.load(FIXTURE)


def test_tokens_spell_the_text(base):
    text = "The rain 雪 😀"
    tokens, ids = base.tokenize(text), base.encode(text)
    assert "".join(tokens) == text
    assert len(tokens) == len(ids)
    assert r"\xe9" in [base.vocabulary[token] for token in ids]
    assert any(token.bytes == [0xE9] for token in base.next("The", top=1000)[0].next)


def test_it_replies_and_streams_within_a_cap_on_tokens(base):
    options = {"contains": "明月", "max_tokens": 12, "particles": 4, "filter": "profanity", "seed": 1}
    [sample] = base.reply("Rain?", **options)
    assert "明月" in sample.text
    assert sample.tokens <= 12
    assert "".join(base.stream_reply("Rain?", **options)) == sample.text
