"""The demo's data sets: drawn scenes saved as photos, and the freely licensed photos in scikit-image."""

from collections.abc import Callable
from importlib import resources
from pathlib import Path

from cropcap.core.files import atomic
from cropcap.core.fingerprints import code_fingerprint
from cropcap.core.locations import cache_folder
from cropcap.data.examples import Captioned, Cropped, Dataset, Example, Item
from cropcap.data.photos import Photo, identify
from cropcap.data.scenes import Framing, Scene, draw, make_scene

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


def scene_of(example: Captioned) -> Scene:
    """The truth behind one of `captioned_scenes`."""
    return make_scene(int(example.image_id), "finished")


def _drawn(name: str, framing: Framing, count: int, example: Callable[[Photo, Scene], Item]) -> Dataset[Item]:
    folder = cache_folder() / "scenes" / f"{framing}-{code_fingerprint(make_scene)}-{code_fingerprint(draw)}"
    items = []
    for seed in range(count):
        scene, path = make_scene(seed, framing), folder / f"{seed:05d}.jpg"
        if not path.exists():
            with atomic(path) as scratch:
                draw(scene).save(scratch, "JPEG", quality=92)
        items.append(example(identify(path), scene))
    validation, test = count // 10, count // 10 + count * 3 // 20
    return Dataset(name, items[test:], items[:validation], items[validation:test])
