"""Print the table in docs/speed.md: python benchmarks/run.py [WORD], where WORD picks rows."""

import os
import sys
import tempfile
from itertools import chain, cycle
from pathlib import Path

import captioners
import croppers
import numpy as np
import torch
from PIL import Image

from cropcap.data.demo import sample_photos
from cropcap.devices import pick_device

GRAIN = 3  # grey levels; an enlarged photo without it would decode unrealistically fast


def write_photos(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    grain = np.random.default_rng(0).normal(0, GRAIN, (size[1], size[0], 1)).astype(np.int16)
    paths = [folder / f"{size[0]}-{i}.jpg" for i in range(count)]
    for path, photo in zip(paths, cycle(sample_photos())):
        pixels = np.asarray(Image.open(photo.path).convert("RGB").resize(size)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=90)
    return paths


def main(word: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CROPCAP_CACHE"] = folder
        small, large = (
            write_photos(Path(folder), (1224, 816), 64),
            write_photos(Path(folder), (6000, 4000), 8),
        )
        print(f"{pick_device()}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
        print("| Work | Against | Ours, ms | Theirs, ms | Speed | Target |\n|---|---|---|---|---|---|")
        races = (
            croppers.one_photo(small[0]),
            croppers.training(),
            croppers.folders(small, large),
            captioners.races(small),
        )
        for race in chain(*races):
            if word in race.work:
                print(race.row(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
