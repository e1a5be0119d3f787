"""Ten times the clients that the queue holds, most of them badly behaved."""

import http.client
import json
import re
import socket
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

QUEUE = 4
CLIENTS = 10 * QUEUE
ROUNDS = 12
ALLOWED_GROWTH_MB = 48
LARGEST = json.dumps({"model": "prose", "n": 10, "max_tokens": 20_000, "stream": True}).encode()
ORDINARY = json.dumps({"model": "places", "n": 3, "seed": 1}).encode()
TOO_LARGE = b"{" + b" " * 2_000_000 + b"}"
MALFORMED = [b"", b"{", b"[1]", b"\xff\xfe", b"[" * 100_000, b'{"model": "prose", "n": 1e99}', TOO_LARGE]


def head(length):
    return b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length


def connect(server):
    connection = socket.socket()
    # With a small window, the server soon has to hold what is not read.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    connection.settimeout(120)
    connection.connect(("127.0.0.1", server.port))
    return connection


def read_status(connection):
    return int(connection.recv(12, socket.MSG_WAITALL).split()[1])


def post(server, body):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
        connection.request("POST", "/v1/completions", body)
        response = connection.getresponse()
        return response.status, json.load(response)


def choices_once_there_is_room(server):
    for _ in range(1200):
        status, answer = post(server, ORDINARY)
        if status != 429:
            return answer["choices"]
        time.sleep(0.05)
    raise AssertionError("the queue stayed full")


def peak_memory_mb(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="reads the server's memory from /proc")
def test_overload_is_refused_in_bounded_memory_and_passes(serve):
    with serve("--queue", str(QUEUE)) as server, ExitStack() as left_open:
        expected = choices_once_there_is_room(server)
        memory_before = peak_memory_mb(server)

        def read_slowly(_):
            connection = left_open.enter_context(connect(server))
            connection.sendall(head(len(LARGEST)) + LARGEST)
            return read_status(connection)

        def leave_midway(_):
            with connect(server) as connection:
                connection.sendall(head(len(LARGEST)) + LARGEST)
                return read_status(connection)

        def leave_before_the_answer(turn):
            with connect(server) as connection:
                connection.sendall(head(len(LARGEST)) + LARGEST[: None if turn % 2 else 10])

        def send_nonsense(turn):
            status, answer = post(server, MALFORMED[turn % len(MALFORMED)])
            assert status in {400, 413, 429}
            assert answer["error"]["message"]
            return status

        def behave(_):
            status, answer = post(server, ORDINARY)
            assert status == 429 or answer["choices"] == expected
            return status

        manners = [read_slowly, leave_midway, leave_before_the_answer, send_nonsense, behave]
        with ThreadPoolExecutor(CLIENTS) as clients:
            statuses = Counter(clients.map(lambda turn: manners[turn % len(manners)](turn), range(CLIENTS * ROUNDS)))
        assert {200, 429} <= set(statuses) <= {200, 400, 413, 429, None}

        # The slow readers are still connected.
        assert choices_once_there_is_room(server) == expected
        assert peak_memory_mb(server) - memory_before < ALLOWED_GROWTH_MB


def test_malformed_bodies_are_refused(server):
    assert [post(server, body)[0] for body in MALFORMED] == [400] * (len(MALFORMED) - 1) + [413]


def test_oversized_headers_are_refused(server):
    with connect(server) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nCookie: " + b"a" * 200_000 + b"\r\n\r\n")
        assert read_status(connection) == 431


def test_stalled_clients_are_sent_away(serve):
    with serve("--queue", "1") as server, connect(server) as in_headers, connect(server) as in_body:
        in_headers.sendall(head(10)[:20])
        in_body.sendall(head(10) + b"{")
        with connect(server) as never_reading, pytest.raises(ConnectionError):
            while True:
                never_reading.sendall(b"GET /style.css HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
        assert read_status(in_body) == 408
        assert in_headers.recv(1) == b""
        assert post(server, ORDINARY)[0] == 200
