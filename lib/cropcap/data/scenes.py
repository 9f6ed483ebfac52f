"""Drawn scenes whose best crop and true caption are known, so that learning can be checked.

A scene shows one to three coloured shapes, in the air or on the ground. Its best crop is centred on
them and leaves a fixed margin.
"""

import math
import random
from dataclasses import dataclass
from typing import Literal

from PIL import Image, ImageDraw

from cropcap.data.examples import Box

COLOURS = {"red": (215, 40, 40), "blue": (35, 70, 215), "yellow": (245, 215, 25), "purple": (150, 45, 175)}
SHAPES = ("circle", "square", "triangle", "star")
GROUNDS = {"grass": (85, 155, 75), "sand": (205, 170, 120), "snow": (242, 244, 248)}
COUNTS = ("a", "two", "three")
SUBJECT_SHARE = 0.62  # of the best crop's width

Framing = Literal["loose", "finished"]  # a snapshot in need of cropping, or the best crop itself


@dataclass(frozen=True)
class Scene:
    count: int
    colour: str
    shape: str
    ground: str
    floating: bool
    size: tuple[int, int]
    best_crop: Box
    seed: int

    @property
    def noun(self) -> str:
        return self.shape + "s" * (self.count > 1)

    def captions(self) -> tuple[str, ...]:
        """Five true captions, worded differently as five people's would be."""
        subject = f"{COUNTS[self.count - 1]} {self.colour} {self.noun}"
        verbs = ("floating", "hovering") if self.floating else ("resting", "sitting")
        places = ("above", "over") if self.floating else ("on", "on")
        is_or_are = "are" if self.count > 1 else "is"
        return (
            f"{subject} {verbs[0]} {places[0]} the {self.ground}",
            f"{subject} {is_or_are} {verbs[0]} {places[0]} the {self.ground}",
            f"{subject} {verbs[1]} {places[1]} the {self.ground}",
            f"{subject} {places[0]} the {self.ground}",
            f"the {self.ground} and {subject}",
        )


def make_scene(seed: int, framing: Framing) -> Scene:
    rng = random.Random(f"{framing} {seed}")
    size = rng.choice([(256, 192), (256, 171), (224, 224), (192, 240)])
    scale = 1.0 if framing == "finished" else rng.uniform(0.45, 0.75)
    left, top = rng.uniform(0, 1 - scale), rng.uniform(0, 1 - scale)
    return Scene(
        count=rng.randint(1, 3),
        colour=rng.choice(list(COLOURS)),
        shape=rng.choice(SHAPES),
        ground=rng.choice(list(GROUNDS)),
        floating=rng.random() < 0.5,
        size=size,
        best_crop=(left, top, left + scale, top + scale),
        seed=rng.getrandbits(32),
    )


def draw(scene: Scene) -> Image.Image:
    rng = random.Random(scene.seed)
    width, height = (2 * side for side in scene.size)  # drawn large, then reduced, for smooth edges
    x0, y0, x1, y1 = (share * side for share, side in zip(scene.best_crop, (width, height) * 2, strict=True))
    span = SUBJECT_SHARE * min(x1 - x0, y1 - y0)
    # Offsets from the crop's centre, and each shape's radius, in units of the subject's span.
    offsets, radius = {
        1: ([(0.0, 0.0)], 0.45),
        2: ([(-0.3, 0.0), (0.3, 0.0)], 0.28),
        3: ([(-0.27, 0.25), (0.27, 0.25), (0.0, -0.25)], 0.25),
    }[scene.count]
    middle_x, middle_y = (x0 + x1) / 2, (y0 + y1) / 2
    feet = middle_y + span * (offsets[0][1] + radius)
    horizon = feet + 0.14 * span if scene.floating else feet - rng.uniform(0.3, 0.5) * span

    def varied(colour: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(min(255, max(0, channel + rng.randint(-12, 12))) for channel in colour)

    image = Image.new("RGB", (width, height), varied((165, 205, 235)))
    pen = ImageDraw.Draw(image)
    for _ in range(3):
        x, y, reach = rng.uniform(0, width), rng.uniform(0, horizon), rng.uniform(0.1, 0.3) * span
        pen.ellipse((x - reach, y - reach / 3, x + reach, y + reach / 3), varied((205, 225, 242)))
    pen.rectangle((0, horizon, width, max(height, horizon)), varied(GROUNDS[scene.ground]))
    for across, down in offsets:
        corners = _corners(scene.shape, middle_x + across * span, middle_y + down * span, radius * span)
        pen.polygon(corners, varied(COLOURS[scene.colour]))
    return image.reduce(2)


def _corners(shape: str, x: float, y: float, radius: float) -> list[tuple[float, float]]:
    if shape == "square":
        unit = [(-0.85, -0.85), (0.85, -0.85), (0.85, 0.85), (-0.85, 0.85)]
    elif shape == "triangle":
        unit = [(0, -1), (1, 0.9), (-1, 0.9)]
    else:
        reaches = [1.1, 0.45] * 5 if shape == "star" else [0.95] * 48
        turn = 2 * math.pi / len(reaches)
        unit = [(reach * math.sin(i * turn), -reach * math.cos(i * turn)) for i, reach in enumerate(reaches)]
    return [(x + radius * across, y + radius * down) for across, down in unit]
