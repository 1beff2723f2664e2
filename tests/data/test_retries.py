"""Downloads from a local server that misbehaves as it is told."""

import hashlib
import http.server
import socket
import threading
from types import SimpleNamespace

import pytest

from etre_core.data.corpora import download
from etre_core.errors import InputError

NAMES, CONTENT = ["first.txt", "second.txt"], b"invented\n"


@pytest.fixture(autouse=True)
def waits(tmp_path, monkeypatch):
    """The seconds that the downloader would have slept."""
    monkeypatch.setattr(download, "checksums", lambda: dict.fromkeys(NAMES, hashlib.sha256(CONTENT).hexdigest()))
    monkeypatch.setenv("ETRE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=(waits := []).append))
    return waits


@pytest.fixture
def server(monkeypatch):
    """Gives its `answers` in turn, and after them the file. `asked` lists each request's name and port."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            server.asked.append((self.path[1:], self.client_address[1]))
            answer = server.answers.pop(0) if server.answers else 200
            self.close_connection = answer in ("drop", "cut")
            if answer == "drop":
                return
            self.send_response({"wait": 429, "cut": 200}.get(answer, answer))
            if answer == "wait":
                self.send_header("Retry-After", "17")
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(CONTENT[:3] if answer == "cut" else CONTENT)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.asked = [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("ETRE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("answers", "expected"),
    [([429, 500, 503, 502], [2, 4, 8]), (["drop"] * 3, [2, 4]), (["cut"] * 2, []), (["wait"], [17])],
)
def test_a_passing_fault_is_retried_with_longer_waits_or_as_the_server_asks(server, waits, capsys, answers, expected):
    server.answers += answers
    assert [path.read_bytes() for path in download.fetch(NAMES)] == [CONTENT] * 2
    assert waits == expected and len(server.asked) == len(answers) + 2
    assert ("waiting 17 s" in capsys.readouterr().out) == (answers == ["wait"])


def test_a_fetch_says_so_without_naming_the_mirror_or_the_cache(server, capsys):
    download.fetch(NAMES)
    assert capsys.readouterr().out == "Fetching 2 corpus files from ETRE_MIRROR\n"


def test_the_files_share_one_connection(server):
    download.fetch(NAMES)
    assert len({port for _, port in server.asked}) == 1


@pytest.mark.parametrize(("answers", "cause"), [([429] * 7, "429"), (["cut"] * 3, "IncompleteRead"), ([404], "404")])
def test_a_lasting_fault_says_that_running_again_resumes_and_it_does(server, answers, cause):
    server.answers += [200, *answers]
    with pytest.raises(InputError, match=f"second.txt.*{cause}.*running again resumes"):
        download.fetch(NAMES)
    download.fetch(NAMES)
    assert [name for name, _ in server.asked] == ["first.txt"] + ["second.txt"] * (len(answers) + 1)


def test_a_host_that_cannot_be_reached_fails_without_waiting(waits, monkeypatch):
    with socket.socket() as deaf:  # it holds a port, and does not listen
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ETRE_MIRROR", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(InputError, match="cannot fetch.*ETRE_MIRROR"):
            download.fetch(NAMES)
    assert waits == []


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_server(server, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(InputError, match="cannot write.*first.txt: Not a directory.*ETRE_CACHE"):
        download.fetch(NAMES)
