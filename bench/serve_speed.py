"""Compares 32 streaming clients of `inkloom serve` with `inkloom generate -n 32`, in characters a second.

MODEL should be a model of prose, whose samples have exactly the length asked for.
"""

import argparse
import asyncio
import json
import re
import statistics
import subprocess
import sys
import time

CLIENTS = 32
FLOOR = 0.6


def time_command_line(binary: str, model: str, length: int) -> tuple[float, int]:
    command = [binary, "generate", model, "-n", str(CLIENTS), "--length", str(length), "--seed", "0", "--json"]
    start = time.perf_counter()
    output = subprocess.check_output(command)
    return time.perf_counter() - start, sum(len(json.loads(line)["text"]) for line in output.splitlines())


def command_line_rate(binary: str, model: str, length: int) -> float:
    """Without the time to start and load the model, which the server has behind it too."""
    startup_seconds, _ = time_command_line(binary, model, 1)
    seconds, characters = time_command_line(binary, model, length)
    return characters / (seconds - startup_seconds)


async def stream(port: int, seed: int, length: int) -> bytes:
    body = json.dumps({"max_tokens": length, "seed": seed, "stream": True}).encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    # An HTTP/1.0 answer has no chunk framing, so the client needs no parser and takes little from the server's cores.
    writer.write(b"POST /v1/completions HTTP/1.0\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
    response = await reader.read()
    writer.close()
    return response


def characters_in(response: bytes) -> int:
    *chunks, last = re.findall(rb"^data: (.*)", response, re.MULTILINE) or [b""]
    if last != b"[DONE]":
        sys.exit(f"a request failed: {response[-300:]!r}")
    return sum(len(json.loads(chunk)["choices"][0]["text"]) for chunk in chunks)


async def server_rate(port: int, length: int) -> float:
    start = time.perf_counter()
    responses = await asyncio.gather(*(stream(port, seed, length) for seed in range(CLIENTS)))
    seconds = time.perf_counter() - start
    return sum(map(characters_in, responses)) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", metavar="BINARY")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--length", type=int, default=10_000, help="characters in each sample")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    direct: list[float] = []
    served: list[float] = []
    command = [args.binary, "serve", args.model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            first_line = server.stderr.readline() if server.stderr else ""
            address = re.search(r":(\d+)/$", first_line)
            if not address:
                sys.exit(first_line)
            for _ in range(args.rounds):
                direct.append(command_line_rate(args.binary, args.model, args.length))
                served.append(asyncio.run(server_rate(int(address[1]), args.length)))
        finally:
            server.terminate()

    for name, rates in [(f"generate -n {CLIENTS}", direct), (f"{CLIENTS} streaming clients", served)]:
        print(f"{name:<22}{statistics.median(rates):>12,.0f} characters/s  ({min(rates):,.0f} to {max(rates):,.0f})")
    share = statistics.median(served) / statistics.median(direct)
    print(f"the server reaches {share:.0%} of the command line's rate; the floor is {FLOOR:.0%}")
    sys.exit(share < FLOOR)


if __name__ == "__main__":
    main()
