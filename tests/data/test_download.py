import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from lmmkd.data import download, read
from lmmkd.errors import DataError


@pytest.fixture
def served(movielens, tmp_path, monkeypatch):
    """A small ml-1m.zip on a loopback server, in place of the real one."""
    archive = Path(shutil.make_archive(tmp_path / "site" / "ml-1m", "zip", movielens()))
    handler = partial(SimpleHTTPRequestHandler, directory=archive.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        checksum = f"md5:{hashlib.md5(archive.read_bytes()).hexdigest()}"
        monkeypatch.setattr(download, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setitem(download.CHECKSUMS, "ml-1m", checksum)
        monkeypatch.setenv("LMMKD_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield archive
        server.shutdown()


def test_downloads_once_and_shows_the_terms(served, caplog):
    assert len(read("ml-1m")) == 5
    served.unlink()
    assert len(read("ml-1m")) == 5
    assert caplog.text.count("research use") == 1


def test_a_wrong_download_is_not_kept(served, tmp_path):
    served.write_bytes(b"something else")
    with pytest.raises(DataError, match=r"(?s)wrong checksum.*by hand"):
        read("ml-1m")
    assert not list((tmp_path / "cache").iterdir())


def test_a_failed_download_says_what_to_do(served):
    served.unlink()
    with pytest.raises(DataError, match=r"(?s)404.*by hand"):
        read("ml-1m")
