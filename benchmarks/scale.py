"""Time and peak memory of the captioning notebooks, on made-up data sets in COCO's layout. For Linux.

The backbone is small and training is brief, so that what grows with the photos is what shows.
"""

import argparse
import io
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate, product
from pathlib import Path

from cropcap.core.files import write_json
from cropcap.core.overrides import flatten
from cropcap.data.scenes import draw, make_scene
from cropcap.profiles import LAPTOP

SCENES, HELD_OUT_SHARE, LONGEST_CAPTION = 500, 0.08, 50
WORDS = ["".join(letters) for letters in product("bdfglmnprst", "aeiou", repeat=3)][
    ::16
]  # 10,000, as in COCO
SETTINGS = [
    *(f"{name}=20" for name in flatten(LAPTOP) if name.endswith(".steps")),
    *(f"{name}=1" for name in flatten(LAPTOP) if name.endswith(".checks")),
    *(f"captioner.backbone.{setting}" for setting in ("name=resnet18", "pretrained=false", "size=32")),
    *("captioner.train.steps=200", "captioner.train.lr=0.01", "captioner.width=32", "data.captions=coco"),
    *("planted.right=red", "planted.wrong=blue"),
]


def write_coco(folder: Path, count: int) -> None:
    """No two files are alike, and hardly any two captions."""
    rng, scenes, jpegs = random.Random(0), [make_scene(i, "finished") for i in range(SCENES)], []
    for scene in scenes:
        draw(scene).resize((64, 48)).save(jpeg := io.BytesIO(), "JPEG")
        jpegs.append(jpeg.getvalue())
    zipf = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))

    def tail(photo: int) -> str:
        words = rng.choices(WORDS, cum_weights=zipf, k=2 if photo % 1000 else LONGEST_CAPTION - 10)
        return " near a " + " ".join(words)

    held_out = round(count * HELD_OUT_SHARE)
    for split, photos in (("val", range(held_out)), ("train", range(held_out, count))):
        (folder / split).mkdir(parents=True)
        for photo in photos:
            (folder / split / f"{photo}.jpg").write_bytes(jpegs[photo % SCENES] + str(photo).encode())
        texts = [
            (photo, text + tail(photo)) for photo in photos for text in scenes[photo % SCENES].captions()
        ]
        images = [{"id": photo, "file_name": f"{photo}.jpg"} for photo in photos]
        notes = [{"id": i, "image_id": photo, "caption": text} for i, (photo, text) in enumerate(texts)]
        write_json(folder / f"captions_{split}2017.json", {"images": images, "annotations": notes})


def measure(count: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        write_coco(Path(name, "coco"), count)
        command = [sys.executable, "-m", "cropcap", "reproduce", "--profile=laptop", "--only=coco,04,05,06"]
        command += [f"--data={name}", f"--out={name}/run", *(f"--set={setting}" for setting in SETTINGS)]
        started = time.monotonic()
        child = subprocess.Popen(
            command, env=os.environ | {"CROPCAP_CACHE": f"{name}/cache"}, stdout=sys.stderr
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"The run on {count} photos failed.")
        cached = sum(path.stat().st_size for path in Path(name, "cache").rglob("*.shard"))
    seconds, peak = time.monotonic() - started, 1024 * usage.ru_maxrss
    return f"| {count:,} | {seconds:.0f} s | {peak / 1e9:.1f} GB | {cached / 1e9:.1f} GB |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=int, nargs="*", default=[12_300, 123_000])
    rows = [measure(count) for count in parser.parse_args().photos]
    print("| Photos | Time | Peak memory | Features on disk |", "|---|---|---|---|", *rows, sep="\n")
