"""Putting captioned photos in a store, to be asked about."""

import io

from cropcap.answers.store import Store
from cropcap.data.photos import identify, open_rgb
from cropcap.product.captioner import Result

STORED_SIDE = 640


def add_task(store: Store, result: Result) -> int:
    """Put a captioned photo in the store, reduced and without its metadata."""
    assert result.caption
    image = open_rgb(result.path, STORED_SIDE)
    image.thumbnail((STORED_SIDE, STORED_SIDE))
    image.info.clear()
    image.save(jpeg := io.BytesIO(), "JPEG", quality=92)
    name = result.path.name.encode(errors="replace").decode()
    return store.add_task(identify(result.path).digest, name, jpeg.getvalue(), result.caption.words)
