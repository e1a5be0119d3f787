"""The real openai client. Its types come from OpenAI's spec, so validating against them checks our responses."""

import json
import os
import re
import subprocess
from pathlib import Path

import openai
import pytest
from openai.types import Completion, ErrorObject, Model
from openai.types.chat import ChatCompletion, ChatCompletionChunk

# The client marks the completions endpoint as deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")


def connect(server, key="unused"):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0, http_client=direct)


def validate(kind, response):
    """The client builds its objects without checking them."""
    kind.model_validate(response.to_dict(), strict=True)


@pytest.fixture(scope="module")
def client(server):
    with connect(server) as connected:
        yield connected


def test_models(client, models):
    listed = list(client.models.list())
    assert [model.id for model in listed] == list(models)
    validate(Model, listed[0])
    assert client.models.retrieve("places") == listed[0]


def test_a_completion_is_the_sample_of_the_command_line(client, cli):
    completion = client.completions.create(model="places", prompt="Ba", n=5, seed=7, temperature=1, top_p=0.9)
    validate(Completion, completion)
    samples = cli("generate", "places", "Ba", "-n", "5", "--seed", "7", "--temperature", "1", "--top-p", "0.9")
    assert [("Ba" + choice.text, choice.loss) for choice in completion.choices] == [
        (sample["text"], sample["loss"]) for sample in samples
    ]
    assert [choice.index for choice in completion.choices] == list(range(5))
    written, usage = sum(sample["tokens"] for sample in samples), completion.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (2, written, 2 + written)


def test_finish_reasons(client):
    def finish(**fields):
        choice = client.completions.create(prompt="The", temperature=0, **fields).choices[0]
        return choice.finish_reason, choice.finish

    assert finish(model="prose", max_tokens=5) == ("length", "length")
    assert finish(model="prose", stop=".") == ("stop", "stop")
    assert finish(model="places") == ("stop", "end")


def test_a_streamed_completion_adds_up_to_the_whole(client):
    fields = {"model": "prose", "prompt": ["The"], "max_tokens": 3000, "seed": -2}
    whole = client.completions.create(**fields)
    *pieces, last, usage = client.completions.create(**fields, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].text for chunk in [*pieces, last]) == whole.choices[0].text
    assert len(whole.choices[0].text) == 3000
    assert {chunk.choices[0].finish_reason for chunk in pieces} == {None}
    validate(Completion, last)
    assert (usage.choices, usage.usage, usage.id) == ([], whole.usage, last.id)


def test_a_pairs_model_replies_to_the_last_message(client, cli):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "你好"},
        {"role": "assistant", "content": "你也好"},
        {"role": "user", "content": [{"type": "text", "text": "再见"}]},
    ]
    answer = client.chat.completions.create(model="pairs", messages=messages, temperature=0, max_completion_tokens=9)
    validate(ChatCompletion, answer)
    assert (
        answer.choices[0].message.content == "明天见" == cli("reply", "pairs", "再见", "--temperature", "0")[0]["text"]
    )


def test_a_streamed_chat(client):
    fields = {"model": "pairs", "messages": [{"role": "user", "content": "你好"}], "n": 2, "temperature": 0}
    for chunk in client.chat.completions.create(**fields, stream=True, stream_options={"include_usage": True}):
        validate(ChatCompletionChunk, chunk)
    with client.chat.completions.stream(**fields) as stream:
        choices = stream.get_final_completion().choices
    assert [(choice.message.role, choice.message.content, choice.finish_reason) for choice in choices] == [
        ("assistant", "你也好", "stop")
    ] * 2


def test_other_models_go_on_from_the_message(client, cli):
    answer = client.chat.completions.create(model="places", messages=[{"role": "user", "content": "Ba"}], seed=1)
    assert answer.choices[0].message.content == cli("generate", "places", "Ba", "--seed", "1")[0]["text"]


def test_constraints_are_extra_fields(client):
    constraints = {"pattern": "K[a-z]+", "ends_with": "ton", "novel": True}
    texts = {c.text for c in client.completions.create(model="places", prompt="", n=8, extra_body=constraints).choices}
    assert len(texts) == 8
    assert all(text.startswith("K") and text.endswith("ton") and text.isalpha() for text in texts)


def test_logprobs_have_the_shapes_that_the_client_expects(client):
    choice = client.completions.create(model="prose", prompt="The", max_tokens=9, logprobs=2).choices[0]
    assert "".join(choice.logprobs.tokens) == choice.text
    assert choice.logprobs.text_offset == list(range(3, 12))

    fields = {"model": "pairs", "messages": [{"role": "user", "content": "你好"}], "logprobs": True, "top_logprobs": 3}
    choice = client.chat.completions.create(**fields, seed=1).choices[0]
    assert bytes(byte for token in choice.logprobs.content for byte in token.bytes).decode() == choice.message.content
    assert all(len(token.top_logprobs) == 3 for token in choice.logprobs.content)
    chunks = client.chat.completions.create(**fields, seed=1, stream=True)
    assert [token for chunk in chunks for token in chunk.choices[0].logprobs.content] == choice.logprobs.content


def test_the_defaults_that_clients_send_change_nothing(client):
    neutral = {"frequency_penalty": 0, "presence_penalty": 0.0, "logit_bias": {}, "best_of": 1, "logprobs": None}
    fields = {"model": "places", "prompt": "", "seed": 2}
    plain = client.completions.create(**fields)
    assert client.completions.create(**fields, **neutral, user="someone").choices == plain.choices


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "exception", "code"),
    [
        ({"model": "absent"}, openai.NotFoundError, "model_not_found"),
        ({"temperature": -1}, openai.BadRequestError, "invalid_value"),
        ({"logprobs": 2, "echo": True}, openai.BadRequestError, "unsupported_parameter"),
        ({"extra_body": {"contains": "雪"}}, openai.BadRequestError, "unsatisfiable"),
    ],
)
def test_errors(client, stream, fields, exception, code):
    with pytest.raises(exception) as raised:
        client.completions.create(**{"model": "places", "prompt": "", "stream": stream} | fields)
    assert ErrorObject.model_validate(raised.value.body, strict=True).code == code


def test_a_failure_in_the_middle_of_a_stream_is_raised(client):
    # Two of the four repeat a character, which only the search finds out.
    constraints = {"pattern": "你你|好好|你|好", "novel": True, "no_repeat": 1}
    stream = client.completions.create(model="pairs", prompt="", n=4, seed=0, stream=True, extra_body=constraints)
    assert next(stream).choices[0].text in {"你", "好"}
    with pytest.raises(openai.APIError, match="found only 2 of 4"):
        list(stream)


def test_markup_and_escapes_arrive_as_text(client, markup):
    raw = client.completions.with_raw_response.create(model="markup", prompt="", temperature=0)
    assert raw.parse().choices[0].text == markup
    assert (raw.headers["content-type"], raw.headers["x-content-type-options"]) == ("application/json", "nosniff")
    assert "\x1b" not in raw.text


def test_the_key_comes_from_the_environment(serve):
    with serve(key="sesame") as server, connect(server, "sesame") as right, connect(server, "barley") as wrong:
        assert right.models.retrieve("prose").id == "prose"
        with pytest.raises(openai.AuthenticationError):
            wrong.models.list()


def test_an_open_address_is_refused_without_a_key(binary, tmp_path):
    # The model does not exist, so nothing would listen even if the refusal were missing.
    command = [binary, "serve", tmp_path / "absent.safetensors", "--host", "0.0.0.0"]
    environment = {name: value for name, value in os.environ.items() if name != "INKLOOM_API_KEY"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert result.returncode == 2
    assert "--api-key" in result.stderr


def test_the_documented_example_runs(server, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/server.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)
    example, addresses = re.subn(r"http://127\.0\.0\.1:8000", server.url, example)
    assert addresses == 1
    monkeypatch.setenv("no_proxy", "*")
    names = {}
    exec(example, names)
    names["client"].close()
    assert [choice.text[:3] for choice in names["answer"].choices] == ["Kil"] * 3


def test_a_speaker_is_a_model_and_recalls_a_name_from_two_turns_back(serve, talker):
    with serve(talker) as server, connect(server) as client:
        assert {"talker", "talker:me", "talker:bot"} <= {model.id for model in client.models.list()}
        validate(Model, client.models.retrieve("talker:bot"))
        for name in ["Ann", "Bob", "Eve"]:
            turns = [("user", f"I am {name}"), ("assistant", "hello"), ("user", "who am I")]
            messages = [{"role": role, "content": content} for role, content in turns]
            answer = client.chat.completions.create(model="talker:bot", messages=messages, temperature=0)
            assert answer.choices[0].message.content == name
        with pytest.raises(openai.NotFoundError):
            client.models.retrieve("talker:nobody")
        with pytest.raises(openai.BadRequestError, match="contradicts"):
            client.chat.completions.create(model="talker:bot", messages=messages, extra_body={"label": "me"})


def test_reply_recalls_it_too(binary, talker):
    for name in ["Ann", "Bob"]:
        command = [binary, "reply", talker, "--label", "bot", "--temperature", "0"]
        assert subprocess.check_output(command, input=f"I am {name}\nwho am I\n", text=True) == f"hello\n{name}\n"


def test_one_speaker_answers_a_whole_conversation(binary, talker):
    output = subprocess.check_output([binary, "reply", talker, "--seed", "1", "--json"], input=b"hello\n" * 12)
    assert len({json.loads(line)["label"] for line in output.splitlines()}) == 1
