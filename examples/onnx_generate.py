"""Generates from an exported model, with ONNX Runtime and NumPy alone.

inkloom export names.safetensors -o names.onnx && python onnx_generate.py names.onnx Ka
"""

import argparse
import json

import numpy as np
import onnxruntime

EMPTY, END, SEPARATOR, UNKNOWN = range(4)


def encode(text: str, vocabulary: list[str]) -> list[int]:
    """Takes the longest token that fits, and passes over a character that none does."""
    ids = []
    while text:
        fitting = [token for token in vocabulary if token and text.startswith(token)]
        longest = max(fitting, key=len, default=text[0])
        ids += [vocabulary.index(longest)] if fitting else []
        text = text[len(longest) :]
    return ids


def generate(path: str, prompt: str, label: str | None, temperature: float, most_tokens: int, seed: int | None) -> str:
    """Continues `prompt`, or answers it if the model learnt pairs."""
    session, random = onnxruntime.InferenceSession(path), np.random.default_rng(seed)
    facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    shapes = {given.name: given.shape for given in session.get_inputs()}
    text, ids = prompt, encode(prompt, facts["vocabulary"])
    if facts["layout"] in ("pairs", "chat"):
        text, ids = "", [*ids, SEPARATOR]

    feed: dict[str, object] = {}
    if "label" in shapes:
        label = label or facts["labels"][np.argmax(facts["label_counts"])]
        feed["label"] = np.array([facts["labels"].index(label) + 1], np.int64)
    if "following" in shapes:
        feed["following"] = np.full((1, shapes["following"][1]), EMPTY, np.int64)
    if "state" in shapes:
        feed["state"] = np.zeros((shapes["state"][0], 1, shapes["state"][2]), np.float32)

    unread = [EMPTY, *ids]
    for _ in range(most_tokens):
        if "state" in shapes:
            logits, feed["state"] = session.run(None, {**feed, "tokens": np.array([unread], np.int64)})
            logits = logits[0, -1]
        else:
            size = shapes["tokens"][1]
            window = (ids[-size:] + [EMPTY] * size)[:size]
            logits = session.run(None, {**feed, "tokens": np.array([window], np.int64)})[0][0]
        logits[[EMPTY, SEPARATOR, UNKNOWN]] = -np.inf
        # The largest of the logits plus Gumbel noise is a draw from their softmax.
        token = int(np.argmax(logits + temperature * random.gumbel(size=len(logits))))
        if token == END:
            break
        text += facts["vocabulary"][token]
        ids.append(token)
        unread = [token]
    return text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="FILE.onnx")
    parser.add_argument("prompt", nargs="?", default="")
    parser.add_argument("--label")
    parser.add_argument("--temperature", type=float, default=0.7)
    parser.add_argument("--most-tokens", type=int, default=300)
    parser.add_argument("--seed", type=int)
    print(generate(**vars(parser.parse_args())))
