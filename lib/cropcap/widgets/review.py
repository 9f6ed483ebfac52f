"""A contact sheet on which crops are checked, as one widget for notebooks and for Voilà."""

from pathlib import Path
from typing import Any, Protocol

import anywidget

from cropcap.widgets.page_parts import with_shared


class Sheet(Protocol):
    def answer(self, message: dict[str, Any]) -> dict[str, Any]: ...


class ReviewPage(anywidget.AnyWidget):
    """Passes review.js's messages to a `ContactSheet`. It has no state, so a saved notebook has no photos."""

    _esm = with_shared(Path(__file__).with_suffix(".js"))
    _css = with_shared(Path(__file__).with_suffix(".css"))

    def __init__(self, sheet: Sheet) -> None:
        super().__init__()
        self._sheet = sheet
        self.on_msg(self._reply)

    def __repr__(self) -> str:
        return "The review page. Run this cell to open it."

    def _reply(self, _: Any, message: dict[str, Any], __: Any) -> None:
        try:
            reply = self._sheet.answer(message["request"])
        except Exception as error:  # Jupyter would swallow it, and the page would wait for ever
            reply = {"problem": f"That failed: {error!r}"}
        self.send({"ticket": message["ticket"], "reply": reply})
