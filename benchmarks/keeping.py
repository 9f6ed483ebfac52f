"""How often `keep` holds a named thing. Usage: python benchmarks/keeping.py DATA [PHOTOS]

DATA has subjects.csv. Each test photo is cropped against its grain, for one thing in it that can fit.
"""

import random
import sys
from collections import Counter, defaultdict
from pathlib import Path

import torch

from cropcap import Cropper
from cropcap.cropping.boxes import area, overlap, placed, sides
from cropcap.cropping.search import largest_sides
from cropcap.data.examples import aspects_of
from cropcap.data.subjects import SUBJECTS, read_subjects
from cropcap.experiments.cropping.subject_arms import WHOLE_SUBJECT, turned_ratios
from cropcap.experiments.measures import Measure

LEAST_AREA, LEAST_SCORE = 0.01, 0.9  # the labels of smaller or less certain things are often wrong

data = read_subjects(Path(sys.argv[1]) / SUBJECTS)
wanted = int(sys.argv[2]) if sys.argv[2:] else 150
kinds = sorted({thing.kind for example in data.train for thing in example.things})
cropper, draw = Cropper(), random.Random(0)
rows: dict[str, list[bool]] = defaultdict(list)

for example in data.test:
    ratio, counts = turned_ratios([example]), Counter(thing.kind for thing in example.things)
    largest = largest_sides(ratio, aspects_of([example]))[0]
    boxes = {
        thing.kind: box
        for thing in example.things
        if counts[thing.kind] == 1
        and (sides(box := torch.tensor(thing.box)) <= largest).all()
        and LEAST_AREA <= area(box) <= thing.prominence / LEAST_SCORE
    }
    if not boxes or len(rows["Centred"]) == wanted:
        continue
    kind, absent = draw.choice(list(boxes)), draw.choice([kind for kind in kinds if kind not in counts])
    path, shape = example.photo.path, "16:9" if ratio > 1 else "9:16"
    plain, kept = cropper.crop(path, shape), cropper.crop(path, shape, keep=[f"the {kind}", f"the {absent}"])
    crops = {
        "Centred": placed(largest, torch.tensor(0.5)),
        "Without keep": torch.tensor(plain.box) / torch.tensor(plain.size * 2),
        "With keep": torch.tensor(kept.box) / torch.tensor(kept.size * 2),
    }
    for name, crop in crops.items():
        rows[name].append(bool(overlap(crop, boxes[kind]) >= WHOLE_SUBJECT * area(boxes[kind])))
    rows["The thing is reported as not found"].append(f"the {kind}" in kept.not_found)
    rows["An absent thing is"].append(f"the {absent}" in kept.not_found)

for name, outcomes in rows.items():
    print(f"{name}: {Measure(outcomes)}, n = {len(outcomes)}")
