import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from cropcap.core.errors import CropcapError
from cropcap.data import fcdb
from cropcap.data.coco import read_coco
from cropcap.data.downloads import fetch_coco, fetch_fcdb
from cropcap.data.layouts import write_stand_in


@pytest.fixture
def mishaps():
    """Path -> the (status, headers, body) that the server gives before it gives the file."""
    return {}


@pytest.fixture
def publisher(tmp_path, mishaps):
    """A local server's folder, its address, and the paths asked of it."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not mishaps.get(self.path):
                return super().do_GET()
            status, headers, body = mishaps[self.path].pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_request(self, *arguments):
            asked.append(self.path)

    (folder := tmp_path / "served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.fixture
def flickr(publisher):
    folder, address, _ = publisher
    write_stand_in("fcdb", folder)
    for name in (fcdb.TRAINING_LIST, fcdb.TEST_LIST):
        entries = json.loads((folder / name).read_text())
        (folder / name).write_text(json.dumps([e | {"url": f"{address}/data/{e['url']}"} for e in entries]))
    return publisher


def test_fcdb_is_fetched_once_and_photos_that_are_gone_are_counted(flickr, tmp_path):
    folder, address, asked = flickr
    (folder / "data" / "00020.jpg").unlink()

    fetched = fetch_fcdb(tmp_path / "fcdb", address)
    assert fetched == fcdb.read_fcdb(folder) and len(fetched.skipped) == 1
    asked.clear()
    fetch_fcdb(tmp_path / "fcdb", address)
    assert asked == ["/data/00020.jpg"]


def test_a_busy_server_is_waited_for(flickr, mishaps, tmp_path, monkeypatch):
    folder, address, _ = flickr
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=(waits := []).append))
    mishaps["/data/00020.jpg"] = [(429, {"Retry-After": "7"}, b""), (500, {}, b""), (503, {}, b"")]
    assert fetch_fcdb(tmp_path / "fcdb", address) == fcdb.read_fcdb(folder) and waits == [7, 2, 4]

    mishaps[f"/{fcdb.TRAINING_LIST}"] = [(502, {}, b"")] * 7
    with pytest.raises(CropcapError, match="502"):
        fetch_fcdb(tmp_path / "other", address)


def test_a_bad_file_is_neither_kept_nor_trusted(flickr, mishaps, tmp_path):
    (folder, address, asked), target = flickr, tmp_path / "fcdb"
    page, photo = (200, {}, b"<html>Sign in</html>"), (folder / "data/00021.jpg").read_bytes()
    mishaps[f"/{fcdb.TEST_LIST}"] = [page, (200, {}, b'{"error": 1}'), (200, {"Content-Length": "99"}, b"[]")]
    for _ in range(3):
        with pytest.raises(CropcapError, match=f"Cannot fetch .*{fcdb.TEST_LIST}"):
            fetch_fcdb(target, address)
        assert [path.name for path in target.iterdir()] == [fcdb.TRAINING_LIST]
    mishaps |= {"/data/00020.jpg": [page], "/data/00021.jpg": [(200, {}, photo[: len(photo) // 2])]}
    assert len(fetch_fcdb(target, address).skipped) == 2

    for name in (fcdb.WINDOWS, "data/00022.jpg"):  # as an earlier release would have kept them
        (target / name).write_bytes(page[2])
    asked.clear()
    assert fetch_fcdb(target, address) == fcdb.read_fcdb(folder) and len(asked) == 4


def test_coco_is_fetched_unpacked_and_mended(publisher, mishaps, tmp_path):
    (folder, address, asked), target = publisher, tmp_path / "coco"
    original = write_stand_in("coco", tmp_path / "original")
    for part in ("annotations", "val2017"):
        shutil.make_archive(folder / part, "zip", original, part)
    archives, packed = (
        (f"{address}/annotations.zip", f"{address}/val2017.zip"),
        (folder / "val2017.zip").read_bytes(),
    )
    zeroed = packed[:9000] + bytes(500) + packed[9500:]
    mishaps["/val2017.zip"] = [(200, {}, packed[:9000]), (200, {}, zeroed)]
    for _ in range(2):
        with pytest.raises(CropcapError, match=r"not a sound \.zip"):
            fetch_coco(target, archives)
    assert fetch_coco(target, archives) == read_coco(original)

    for name in ("annotations.zip", "annotations/captions_val2017.json", "val2017/00003.jpg"):
        (target / name).write_bytes((target / name).read_bytes()[:-200])
    asked.clear()
    assert fetch_coco(target, archives) == read_coco(original) and asked == ["/annotations.zip"]


def test_a_failed_download_says_what_to_put_where(publisher, tmp_path):
    with pytest.raises(CropcapError, match=r"404.*save it as .*cropping_training_set\.json"):
        fetch_fcdb(tmp_path / "fcdb", publisher[1])
    assert not list((tmp_path / "fcdb").iterdir())
