"""The demo's data sets: drawn scenes saved as photos, and the freely licensed photos in scikit-image."""

import hashlib
from collections.abc import Callable
from importlib import resources
from pathlib import Path

from cropcap.core.files import atomic, write_text
from cropcap.core.fingerprints import code_fingerprint
from cropcap.core.locations import cache_folder
from cropcap.data.cache_space import claim
from cropcap.data.examples import Captioned, Cropped, Dataset, Example, Item
from cropcap.data.photos import Photo, identify
from cropcap.data.scenes import SUBJECT_SHARE, Framing, Scene, draw, make_scene
from cropcap.data.subjects import Candidate, WithSubjects

# CC0 (Stefan van der Walt, Rachel Michetti) or public domain (NASA, SpaceX).
SAMPLE_PHOTOS = ("chelsea.png", "coffee.png", "astronaut.png", "rocket.jpg")


def sample_photos() -> list[Photo]:
    return [identify(Path(str(resources.files("skimage.data") / name))) for name in SAMPLE_PHOTOS]


def finished_scenes(count: int) -> Dataset[Example]:
    return _drawn("finished scenes", "finished", count, lambda photo, scene: Example(photo))


def cropped_scenes(count: int) -> Dataset[Cropped]:
    return _drawn("drawn scenes", "loose", count, lambda photo, scene: Cropped(photo, scene.best_crop))


def captioned_scenes(count: int) -> Dataset[Captioned]:
    def example(photo: Photo, scene: Scene) -> Captioned:
        return Captioned(photo, scene.captions(), int(photo.path.stem))

    return _drawn("drawn scenes", "finished", count, example)


def scenes_with_subjects(count: int) -> Dataset[WithSubjects]:
    def example(photo: Photo, scene: Scene) -> WithSubjects:
        (x0, y0, x1, y1), (width, height) = scene.best_crop, scene.size
        reach = SUBJECT_SHARE * min((x1 - x0) * width, (y1 - y0) * height) / 2
        x, y, across, down = (x0 + x1) / 2, (y0 + y1) / 2, reach / width, reach / height
        return WithSubjects(photo, (Candidate(1, (x - across, y - down, x + across, y + down)),), ())

    return _drawn("drawn scenes", "loose", count, example)


def scene_of(example: Captioned) -> Scene:
    """The truth behind one of `captioned_scenes`."""
    return make_scene(int(example.image_id), "finished")


def _drawn(name: str, framing: Framing, count: int, example: Callable[[Photo, Scene], Item]) -> Dataset[Item]:
    folder = cache_folder() / "scenes" / f"{framing}-{code_fingerprint(make_scene)}-{code_fingerprint(draw)}"
    claim([folder])
    listing = folder / "digests.txt"  # a damaged JPEG may still decode
    intact = set(listing.read_text("ascii", "ignore").split()) if listing.exists() else set()
    items, drawn = [], set()
    for seed in range(count):
        scene, path = make_scene(seed, framing), folder / f"{seed:05d}.jpg"
        if _listed(path) not in intact:
            with atomic(path) as scratch:
                draw(scene).save(scratch, "JPEG", quality=92)
            drawn.add(_listed(path))
        items.append(example(identify(path), scene))
    if drawn:
        write_text(listing, "\n".join(sorted(intact | drawn)))
    validation, test = count // 10, count // 10 + count * 3 // 20
    return Dataset(name, items[test:], items[:validation], items[validation:test])


def _listed(path: Path) -> str:
    return f"{path.name}:{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}" if path.exists() else ""
