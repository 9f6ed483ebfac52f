"""`cropcap feedback`: caption the photos into a store, and serve the form through Voilà."""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from cropcap.answers.store import Store
from cropcap.core.errors import CropcapError
from cropcap.product.batches import BATCH, Seen, in_batches
from cropcap.product.caption_command import caption_row
from cropcap.product.captioner import Caption, Captioner, Result
from cropcap.product.inputs import find_photos
from cropcap.product.rows import Row, print_rows
from cropcap.product.serving import serve
from cropcap.product.tasks import add_task, photos_meant, see_stored


def feedback_command(arguments: argparse.Namespace) -> int:
    if arguments.import_from or arguments.export or arguments.remove:
        if arguments.paths or arguments.run:
            raise CropcapError("--import, --export and --remove caption nothing: leave out photos and --run.")
        _manage(Store(arguments.store, create=bool(arguments.import_from)), arguments)
        return 0
    captioner = Captioner(arguments.run) if arguments.paths or arguments.run else None
    store = Store(arguments.store, create=bool(arguments.paths))
    if captioner is None:
        task_ids = [task.id for task in store.tasks()]
    elif arguments.paths:
        task_ids = _caption_into(store, captioner, arguments.paths)
    else:
        task_ids = _caption_again(store, captioner)
    if not task_ids:
        raise CropcapError("There are no photos to ask about.")
    return _serve(store, task_ids, arguments.port, not arguments.no_browser)


def _manage(store: Store, arguments: argparse.Namespace) -> None:
    if arguments.import_from:
        print(f"Added {store.import_lines(arguments.import_from)} answers to {store.path}")
    if arguments.remove:
        photos = photos_meant(store, arguments.remove)
        print(
            f"Removed {', '.join(photos.values())} and {store.remove(list(photos))} answers from {store.path}"
        )
    if arguments.export:
        print(f"Wrote {store.export_lines(arguments.export)} answers to {arguments.export}")


def _caption_into(store: Store, captioner: Captioner, paths: Sequence[str]) -> list[int]:
    inputs, task_ids = find_photos(paths), []

    def caption(photos: list[Seen]) -> list[tuple[Caption, np.ndarray]]:
        return list(zip(captioner.caption_seen(photos), (photo.pixels for photo in photos), strict=True))

    def rows() -> Iterator[list[Row]]:
        for path, answer, error in in_batches(inputs, captioner.model.settings.backbone.size, caption):
            result = Result(path, answer[0] if answer else None, error)
            if answer:
                task_ids.append(add_task(store, result, answer[1]))
            yield [caption_row(result)]

    print_rows(rows(), len(inputs), False, lambda row: "", inputs.left_out)
    return task_ids


def _caption_again(store: Store, captioner: Captioner) -> list[int]:
    """The store's own photos."""
    photos, task_ids = list({task.photo: task for task in store.tasks()}.values()), []
    side = captioner.model.settings.backbone.size
    for start in tqdm(range(0, len(photos), BATCH), unit="batch", disable=None):
        batch = photos[start : start + BATCH]
        captions = captioner.caption_seen([see_stored(store, task.photo, side) for task in batch])
        for task, caption in zip(batch, captions, strict=True):
            task_ids.append(store.add_task(task.photo, task.name, store.jpeg(task.photo), caption.words))
    return task_ids


def _serve(store: Store, task_ids: Sequence[int], port: int, open_browser: bool) -> int:
    source = (
        "from cropcap.widgets.form import FeedbackForm\nfrom cropcap.answers.store import Store\n"
        f"FeedbackForm(Store({str(store.path)!r}), {list(task_ids)})"
    )
    print(f"Answers are saved in {store.path}. Stop with Ctrl+C, then see: cropcap teach -h", flush=True)
    return serve(source, "Teach the captioner", port, open_browser)
