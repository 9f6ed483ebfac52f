"""Write DATA/subjects.csv, the model-labelled boxes that `cropcap train cropper` learns subjects from.

Usage: python tools/label_subjects.py DATA PHOTO...
Give it an environment of its own, with torch, transformers, timm and mediapipe==0.10.21, which pins NumPy 1.
"""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from mediapipe.python.solutions.face_detection import FaceDetection
from PIL import Image, ImageOps
from torchvision.transforms.functional import normalize, to_tensor
from tqdm import tqdm
from transformers import DetrForObjectDetection

SIDE = 320  # enough for the large things, which are the ones that matter
LEAST_SCORE = 0.5

detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").to(memory_format=torch.channels_last)
blaze_face = FaceDetection(LEAST_SCORE, model_selection=1)


@torch.inference_mode()
def things(image: Image.Image) -> Iterator[tuple[str, float, list[float]]]:
    pixels = to_tensor(ImageOps.contain(image, (SIDE, SIDE)))
    found = detr(pixel_values=normalize(pixels, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))[None])
    scores, kinds = found.logits[0].softmax(-1)[:, :-1].max(-1)
    for score, kind, (x, y, w, h) in zip(scores, kinds, found.pred_boxes[0].tolist(), strict=True):
        if score >= LEAST_SCORE:
            yield detr.config.id2label[int(kind)], float(score), [x - w / 2, y - h / 2, x + w / 2, y + h / 2]


def faces(image: Image.Image) -> Iterator[tuple[str, float, list[float]]]:
    for face in blaze_face.process(np.asarray(image)).detections or ():
        box = face.location_data.relative_bounding_box
        yield "face", face.score[0], [box.xmin, box.ymin, box.xmin + box.width, box.ymin + box.height]


data, *paths = map(Path, sys.argv[1:])
with (data / "subjects.csv").open("w", buffering=1, encoding="utf-8", newline="") as file:
    table = csv.writer(file)
    table.writerow(["photo", "kind", "score", "x0", "y0", "x1", "y1"])
    for path in tqdm(paths):
        photo = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        for kind, score, box in [*things(photo), *faces(photo)] or [("", 0, [0] * 4)]:
            table.writerow([path.relative_to(data), kind, f"{score:.3f}", *np.clip(box, 0, 1).round(4)])
