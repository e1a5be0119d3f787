from pathlib import Path

import pytest

import inkloom


def test_read_gives_what_would_be_learnt():
    Path("chat.txt").write_text("1/3/24, 9:00 - Ada: ready?\n1/3/24, 9:01 - Bo: nearly\n", encoding="utf-8")
    assert inkloom.read("chat.txt") == [inkloom.Item(text="nearly", query="ready?", label="Bo")]
    assert inkloom.read("chat.txt", speaker="Ada", layout="lines") == [inkloom.Item("ready?", None, None)]
    with pytest.raises(ValueError, match="never speaks"):
        inkloom.read("chat.txt", speaker="Cy")
