import hashlib
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bias_engine.core.errors import DataCorrupt, DataUnavailable, InputError
from bias_engine.datasets import Source, fetch, store
from bias_engine.datasets.store import read_file

FILES = {"toy/a+1.txt": b"first", "toy/b.txt": b"second"}


@pytest.fixture
def origin(tmp_path, monkeypatch):
    """A manifest of one source, pinned to a loopback server. Yields the folder served and its URL."""
    (tmp_path / "toy").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    pinned = []
    for path, content in FILES.items():
        (tmp_path / path).write_bytes(content)
        digest = hashlib.sha256(content).hexdigest()
        pinned.append(store.PinnedFile("toy", path, f"{url}/{path}", digest, len(content)))
    monkeypatch.setattr(store, "all_sources", lambda: (Source("toy", "", "MIT", False, tuple(pinned)),))
    monkeypatch.setattr(store, "unreachable_hosts", set())
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("BIAS_ENGINE_MIRROR")
    yield tmp_path, url
    server.shutdown()
    server.server_close()


def statuses():
    return [outcome.status for outcome in fetch(None)]


def test_a_changed_file_is_refused_and_restored(origin, home):
    assert statuses() == ["downloaded", "downloaded"]
    (home / "third_party/toy/b.txt").write_bytes(b"sec")
    with pytest.raises(DataCorrupt, match="`bias-engine fetch toy`"):
        read_file("toy/b.txt")
    assert statuses() == ["present", "restored"]
    assert read_file("toy/b.txt")[0] == b"second"


def test_a_wrong_download_is_not_kept_and_the_rest_go_on(origin, home):
    (origin[0] / "toy/a+1.txt").write_bytes(b"forged")
    seen = []
    assert fetch(None, seen.append) == seen
    assert [outcome.status for outcome in seen] == ["failed", "downloaded"]
    assert [path.name for path in (home / "third_party/toy").iterdir()] == ["b.txt"]


def test_a_download_is_silent_and_has_a_new_file_s_permissions(origin, home, capfd):
    read_file("toy/b.txt")
    assert (home / "third_party/toy/b.txt").stat().st_mode == (origin[0] / "toy/b.txt").stat().st_mode
    assert "Downloading" not in capfd.readouterr().err


def test_a_download_far_over_its_size_is_a_wrong_one(origin):
    (origin[0] / "toy/b.txt").write_bytes(b"second" * 100_000)
    with pytest.raises(DataCorrupt, match="was not kept"):
        read_file("toy/b.txt")


def test_a_mirror_is_the_only_source(origin, monkeypatch):
    folder, url = origin
    for mirror, cause in ((folder / "none", "does not hold it"), (f"{url}/none", "HTTP 404")):
        monkeypatch.setenv("BIAS_ENGINE_MIRROR", str(mirror))
        assert [cause in outcome.error for outcome in fetch(None)] == [True, True]
    monkeypatch.setenv("BIAS_ENGINE_MIRROR", url + "/")
    assert statuses() == ["downloaded", "downloaded"]


def test_a_silent_host_is_remembered_across_processes_until_a_fetch(origin, monkeypatch):
    monkeypatch.setattr(store, "ANSWER_SECONDS", 0.05)
    monkeypatch.setattr(store, "SLOW_SECONDS", 0.01)
    attempts, connect = [], store.start_download
    monkeypatch.setattr(store, "start_download", lambda url, to: attempts.append(url) or connect(url, to))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("BIAS_ENGINE_MIRROR", f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}")
        for path in FILES:
            with pytest.raises(DataUnavailable, match="cannot be reached") as error:
                read_file(path)
            assert "secret" not in str(error.value)
            store.unreachable_hosts.clear()
        assert len(attempts) == 1
        assert statuses() == ["failed", "failed"]
        assert len(attempts) == 2


def test_names_of_sources_and_datasets():
    assert {outcome.source for outcome in fetch(["SEAT"])} == {"seat", "bias_bench"}
    assert len(fetch(["weat"])) == 10
    assert fetch(["builtin_pairs"]) == []
    with pytest.raises(InputError, match="Did you mean hurtlex"):
        fetch(["hurtlx"])
