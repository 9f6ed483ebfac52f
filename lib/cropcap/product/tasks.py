"""Putting captioned photos in a store to be asked about, and seeing them again as the captioner did."""

import io
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from cropcap.answers.store import Store
from cropcap.core.errors import CropcapError
from cropcap.data.photos import digest_of, open_rgb
from cropcap.product.batches import Seen, see
from cropcap.product.captioner import Result

STORED_SIDE = 640


def add_task(store: Store, result: Result, pixels: np.ndarray | None = None) -> int:
    """Put a captioned photo in the store, reduced and without metadata. `pixels` is what the model saw."""
    assert result.caption
    image = open_rgb(result.path, STORED_SIDE)
    image.thumbnail((STORED_SIDE, STORED_SIDE))
    image.info.clear()
    image.save(jpeg := io.BytesIO(), "JPEG", quality=92)
    pixels = see(result.path, result.caption.side).pixels if pixels is None else pixels
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG", compress_level=1)
    name, views = result.path.name.encode(errors="replace").decode(), {len(pixels): png.getvalue()}
    return store.add_task(digest_of(result.path), name, jpeg.getvalue(), result.caption.words, views)


def see_stored(store: Store, photo: str, side: int) -> Seen:
    """The pixels that the original gives. Failing those, as in a format 1 store, the reduced copy's."""
    content = store.views(photo).get(side) or store.jpeg(photo)
    try:
        return see(Image.open(io.BytesIO(content), formats=["PNG", "JPEG"]), side)
    except (OSError, SyntaxError) as error:
        raise CropcapError(f"{store.path}: its copy of photo {photo} is damaged ({error}).") from error


def photos_meant(store: Store, names: Sequence[str]) -> dict[str, str]:
    """Digest -> name. A file is known by its content, as another photo may share its name."""
    stored, meant = {task.photo: task.name for task in store.tasks()}, {}
    for name in names:
        path = Path(name).expanduser()
        wanted = digest_of(path) if path.is_file() else unicodedata.normalize("NFC", name)
        found = [
            photo for photo, its in stored.items() if wanted in (photo, unicodedata.normalize("NFC", its))
        ]
        if len(found) != 1:
            alike = [photo for photo, its in stored.items() if photo in found or its == path.name]
            raise CropcapError(
                f"{store.path} has {len(found) or 'no'} photos that match {name}, and nothing was removed."
                + f" Give its original, or a digest of those so named: {', '.join(alike)}" * bool(alike)
            )
        meant[found[0]] = stored[found[0]]
    return meant
