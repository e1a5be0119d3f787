"""Threads, signals and forks."""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import inkloom


@pytest.fixture
def ctrl_c_once_the_gil_is_released():
    """Gives a function that arms it. With so long a switch interval, no thread is made to give up the GIL."""
    armed, interval = threading.Event(), sys.getswitchinterval()

    def press():
        armed.wait()
        os.kill(os.getpid(), signal.SIGINT)

    sys.setswitchinterval(1000)
    presser = threading.Thread(target=press, daemon=True)
    presser.start()
    yield armed.set
    sys.setswitchinterval(interval)


def test_generation_releases_the_gil_and_stops(prose_model, ctrl_c_once_the_gil_is_released):
    with pytest.raises(KeyboardInterrupt):
        ctrl_c_once_the_gil_is_released()
        prose_model.generate(n=1e4, length=1e7)


def test_reading_releases_the_gil_and_stops(model, tmp_path):
    pipe = tmp_path / "endless.txt"
    os.mkfifo(pipe)
    writers = []

    def press_once_it_reads():
        writers.append(pipe.open("w"))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press_once_it_reads, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        model.score(pipe)
    writers[0].close()


def test_threads_share_a_model(model):
    def write(seed):
        return model.generate(n=20, seed=seed)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(write, range(8))) == list(map(write, range(8)))


def test_a_forked_child_trains_writes_and_goes_on_with_a_stream(model, prose_model):
    def work():
        trained = inkloom.train(lines=["Rex", "Tom"], steps=5, hidden=16, threads=2, progress=False)
        return trained.history, model.generate(n=200, seed=1, threads=2), model.score("Ashford", threads=2)

    expected, stream = work(), prose_model.stream("The", length=200, threads=2)
    next(stream)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put((work(), list(stream))), daemon=True)
    child.start()
    assert results.get(timeout=300) == (expected, list(stream))
    child.join()
