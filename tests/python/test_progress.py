import io
import sys
from pathlib import Path

from jupyter_client.manager import start_new_kernel

import inkloom

QUICK = {"lines": ["Rex", "", "Tom"], "steps": 5, "hidden": 16}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_pipe_gets_plain_lines(capfd):
    inkloom.train(**QUICK)
    output, errors = capfd.readouterr()
    assert output == ""
    assert "skipped 1 item" in errors
    assert "100%" in errors
    assert "\r" not in errors


def test_the_summary_tells_of_copies_and_of_unknown_characters(capfd):
    inkloom.train(lines=["Llanfair"], steps=300, hidden=32)
    assert "about 100% of what it writes is copied" in capfd.readouterr().err
    Path("valid.txt").write_text("Rex\n雷克斯\n", encoding="utf-8")
    inkloom.train(**QUICK, valid="valid.txt")
    assert "3 of the 6 held-out characters are unknown" in capfd.readouterr().err


def test_it_can_be_silenced(capfd):
    inkloom.train(**QUICK, progress=False)
    assert capfd.readouterr() == ("", "")


def test_a_terminal_gets_a_bar(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    inkloom.train(**QUICK)
    assert "\r" + "━" * 20 + " 100%" in sys.stderr.getvalue()
    assert sys.stderr.getvalue().endswith("\n")


def test_a_notebook_gets_a_bar_and_can_stop_the_run():
    cell = "import inkloom; print('finished:', inkloom.train(lines=['Rex'], steps=1e9, hidden=16).finished)"
    shown = []

    def stop_at_first_bar(message):
        if message["msg_type"] == "stream" and message["content"]["name"] == "stdout":
            if "\r" in message["content"]["text"] and "\r" not in "".join(shown):
                manager.interrupt_kernel()
            shown.append(message["content"]["text"])

    manager, client = start_new_kernel()
    try:
        client.execute_interactive(cell, output_hook=stop_at_first_bar, timeout=300)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "finished: False" in "".join(shown)


def test_terminal_escapes_are_shown_as_text(capfd):
    Path("\x1b[2Jpets.txt").write_text("Rex\nTom\n")
    inkloom.train("\x1b[2Jpets.txt", steps=5, hidden=16)
    errors = capfd.readouterr().err
    assert "[2Jpets.txt" in errors
    assert "\x1b" not in errors
