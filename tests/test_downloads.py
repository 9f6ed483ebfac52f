import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cropcap.core.errors import CropcapError
from cropcap.data import fcdb
from cropcap.data.coco import read_coco
from cropcap.data.downloads import fetch_coco, fetch_fcdb
from cropcap.data.layouts import write_stand_in


@pytest.fixture
def publisher(tmp_path):
    """A local server's folder, its address, and the paths asked of it."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            asked.append(self.path)

    (folder := tmp_path / "served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_fcdb_is_fetched_once_and_photos_that_are_gone_are_counted(publisher, tmp_path):
    folder, address, asked = publisher
    write_stand_in("fcdb", folder)
    for name in (fcdb.TRAINING_LIST, fcdb.TEST_LIST):
        entries = json.loads((folder / name).read_text())
        (folder / name).write_text(json.dumps([e | {"url": f"{address}/data/{e['url']}"} for e in entries]))
    (folder / "data" / "00020.jpg").unlink()

    fetched = fetch_fcdb(tmp_path / "fcdb", address)
    assert fetched == fcdb.read_fcdb(folder) and len(fetched.skipped) == 1
    asked.clear()
    fetch_fcdb(tmp_path / "fcdb", address)
    assert asked == ["/data/00020.jpg"]


def test_coco_is_fetched_and_unpacked(publisher, tmp_path):
    folder, address, _ = publisher
    original = write_stand_in("coco", tmp_path / "original")
    for part in ("annotations", "val2017"):
        shutil.make_archive(folder / part, "zip", original, part)
    archives = (f"{address}/annotations.zip", f"{address}/val2017.zip")
    assert fetch_coco(tmp_path / "coco", archives) == read_coco(original)


def test_a_failed_download_says_what_to_put_where(publisher, tmp_path):
    with pytest.raises(CropcapError, match=r"404.*save it as .*cropping_training_set\.json"):
        fetch_fcdb(tmp_path / "fcdb", publisher[1])
    assert not list((tmp_path / "fcdb").iterdir())
