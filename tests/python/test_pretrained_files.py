import pickle

import pytest

import inkloom


@pytest.fixture
def base(repository):
    return inkloom.load(repository / "crates/inkloom/tests/fixtures/qwen3")


def test_a_folder_survives_saving_pickling_and_exporting(base):
    base.save("base.safetensors")
    base.export("folder")
    copies = [inkloom.load("base.safetensors"), pickle.loads(pickle.dumps(base)), inkloom.load("folder")]
    assert [copy.score("The rain").loss for copy in copies] == [base.score("The rain").loss] * 3


def test_the_format_of_an_export_can_be_named(base, tmp_path):
    base.export(tmp_path / "model", format="gguf")
    assert (tmp_path / "model").read_bytes().startswith(b"GGUF")
    with pytest.raises(ValueError, match="`format` must be"):
        base.export("other", format="pickle")


def test_a_model_that_is_not_cached_is_an_os_error_when_offline(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(FileNotFoundError, match="HF_HUB_OFFLINE"):
        inkloom.load("hf:owner/name")
