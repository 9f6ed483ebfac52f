"""A file picker that sends its file in pieces, as a message over 10 MiB breaks Jupyter's connection."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import anywidget
import traitlets


class Upload(anywidget.AnyWidget):
    """Calls `receive` with each file's name and content."""

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    accept = traitlets.Unicode().tag(sync=True)

    def __init__(self, suffixes: Iterable[str], receive: Callable[[str, bytes], None]) -> None:
        super().__init__(accept=",".join(sorted(suffixes)))
        self._receive, self._content = receive, bytearray()
        self.on_msg(self._take_piece)

    def _take_piece(self, _: Any, piece: dict[str, Any], buffers: Sequence[memoryview]) -> None:
        if piece["start"] == 0:
            self._content = bytearray()
        if piece["start"] == len(self._content):  # or else one was lost, and the file never gets whole
            self._content += b"".join(buffers)
        if piece["last"]:
            content, self._content = bytes(self._content), bytearray()
            try:
                if len(content) == piece["size"]:
                    self._receive(piece["name"], content)
            finally:
                self.send({"whole": len(content) == piece["size"], "name": piece["name"]})
