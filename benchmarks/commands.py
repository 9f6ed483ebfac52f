"""What people wait for: the commands themselves, from a folder to written files."""

import io
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from inputs import Inputs
from peers import decode, on_every_core, thumbnail
from timing import Race

from cropcap.product.cli import main

RATIO, SIZE = 16 / 9, (640, 360)
THREE_SHAPES = "--ratio=16:9,1:1,4:5", "--size=640x640"


def cropcap(*arguments: object) -> None:
    """In this process, so without the imports. Finding the files and loading the heads do count."""
    with redirect_stdout(io.StringIO()), redirect_stderr(said := io.StringIO()):
        assert main(list(map(str, arguments))) == 0, said.getvalue()


def boxes(inputs: Inputs) -> Iterator[Race]:
    def theirs(peer: str, paths: list[Path]) -> None:
        from cropcap.experiments.cropping.library_croppers import libvips_box, smartcrop_box

        on_every_core(partial(libvips_box if peer == "libvips" else smartcrop_box, ratio=RATIO), paths)

    for name, paths in (("1 MP", inputs.small), ("24 MP", inputs.large)):
        for peer, module, target in (("smartcrop", "smartcrop", 2), ("libvips", "pyvips", None)):
            yield Race(
                f"`crop --fast --json`, {name} JPEGs",
                peer,
                partial(
                    cropcap, "crop", paths[0].parent, "--fast", "--json", "--ratio=16:9", "--run", inputs.run
                ),
                partial(theirs, peer, paths) if find_spec(module) else None,
                target,
                (len(paths), len(paths)),
            )


def files(inputs: Inputs) -> Iterator[Race]:
    if not find_spec("pyvips"):  # which writes our files too
        return
    paths, out = inputs.medium, inputs.scratch / "out"

    def afresh(work: Callable[[], object]) -> Callable[[], None]:
        def timed() -> None:
            out.mkdir()
            work()
            shutil.rmtree(out)

        return timed

    crop = partial(cropcap, "crop", "--run", inputs.run, "--out", out)
    for peer, work, target in (
        ("libvips `thumbnail`, attention", partial(thumbnail, folder=out, size=SIZE), 1),
        ("decoding alone, at 1/4 scale", partial(decode, shrink=4), None),
        ("decoding alone, whole", partial(decode, shrink=1), None),
    ):
        yield Race(
            "`crop --fast --size 640x360`, 12 MP JPEGs, files written",
            peer,
            afresh(partial(crop, "--fast", "--size=640x360", paths[0].parent)),
            afresh(partial(on_every_core, work, paths)),
            target,
            (len(paths), len(paths)),
        )
    few, manifest = paths[:4], ["--manifest", out / "site.json", "--alt-run", inputs.run]

    def in_turn() -> None:
        crop(*THREE_SHAPES, *few)
        cropcap("caption", "--run", inputs.run, *few)

    yield Race(
        "Three shapes and alt text in one command, 12 MP JPEGs",
        "`crop`, then `caption`",
        afresh(lambda: crop(*THREE_SHAPES, *manifest, *few)),
        afresh(in_turn),
        None,
        (len(few), len(few)),
    )


def starts(inputs: Inputs) -> Iterator[Race]:
    if not inputs.pretrained:  # random backbones are built by timm, which the shipped ones do without
        return

    def python(*arguments: str | Path) -> None:
        subprocess.run([sys.executable, *arguments], cwd=inputs.scratch, check=True, capture_output=True)

    for command, options in (("crop", ["--overwrite"]), ("caption", [])):
        yield Race(
            f"`{command}` on one photo, the whole process",
            '`python -c "import torch"`',
            partial(python, "-m", "cropcap", command, inputs.small[0], *options),
            partial(python, "-c", "import torch"),
            1 / 1.3,
        )
