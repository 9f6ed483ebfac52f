"""`cropcap review`: crop the photos once, and serve the page on which they are checked."""

import argparse
import secrets
import threading
from multiprocessing.managers import BaseManager

from cropcap.product.contact_sheet import ContactSheet
from cropcap.product.cropper import Cropper
from cropcap.product.serving import serve

# The sheet and its models stay in this process. A page's kernel only passes messages, so it starts at once.
PAGE = """
from multiprocessing.managers import BaseManager
from cropcap.widgets.review import ReviewPage
BaseManager.register("sheet")
(manager := BaseManager({address!r}, {key!r})).connect()
ReviewPage(manager.sheet())
"""


def review_command(arguments: argparse.Namespace) -> int:
    cropper = Cropper(arguments.method, arguments.run, arguments.fast)
    sheet = ContactSheet(
        cropper, arguments.paths, arguments.ratio, arguments.size, arguments.top, arguments.keep
    )

    class Manager(BaseManager):
        pass

    Manager.register("sheet", lambda: sheet, exposed=["answer"])
    server = Manager(authkey=(key := secrets.token_bytes())).get_server()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    tables = [str(table) for table in sheet.tables]
    where = tables[0] + f" and {len(tables) - 1} more like it" * (len(tables) > 1)
    print(f"Boxes are saved in {where}. Stop with Ctrl+C, then crop to the same shapes.", flush=True)
    source = PAGE.format(address=server.address, key=key)
    return serve(source, "Review the crops", arguments.port, not arguments.no_browser)
