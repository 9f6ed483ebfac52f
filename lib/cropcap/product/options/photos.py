"""The options of `crop` and `caption`."""

import argparse
from pathlib import Path
from typing import Any

from cropcap.core.preloading import preload
from cropcap.settings import CROP_METHODS

FORMATS = ("jpeg", "jpg", "png", "webp", "avif", "tiff", "heic")
PATHS_HELP = "photos, folders or patterns such as 'trip/**/*.jpg'"


def add_commands(commands: argparse._SubParsersAction) -> None:
    _add_crop(commands.add_parser("crop", help="crop your own photos"))
    _add_caption(commands.add_parser("caption", help="describe your own photos"))


def add_choice_options(command: argparse.ArgumentParser) -> None:
    """Those that decide the boxes."""
    add = command.add_argument
    add("paths", nargs="+", metavar="PATH", help=PATHS_HELP)
    listed: dict[str, Any] = {"action": "extend", "type": lambda text: text.split(","), "default": []}
    add("--ratio", **listed, metavar="16:9", help="may be repeated (default: any shape)")
    add("--size", **listed, metavar="640x360", help="scale to this size; may be repeated")
    add("--keep", action="append", default=[], metavar="'the moon'", help="what to hold; may be repeated")
    add("--top", type=int, default=1, metavar="K", help="the K best different crops of each shape")
    add("--method", choices=CROP_METHODS, help="(default: the first of these that is trained)")
    add("--fast", action="store_true", help="the same as --method fast")
    add("--run", type=Path, metavar="DIR", help="use the models of this run folder")


def _add_crop(command: argparse.ArgumentParser) -> None:
    add_choice_options(command)
    add = command.add_argument
    add("--out", type=Path, metavar="DIR", help="where crops go (default: crops, or nowhere with --json)")
    add("--json", action="store_true", help="print a JSON row for each crop")
    add("--overwrite", action="store_true", help="replace each photo's own earlier crops")
    add("--keep-gps", action="store_true", help="copy the photo's GPS position to its crops")
    add("--format", type=str.lower, choices=FORMATS, help="(default: each photo's own)")
    add("--quality", type=int, metavar="1-100", help="(default: 95 for JPEG and WebP, 80 for AVIF and HEIC)")
    add("--manifest", type=Path, metavar="FILE", help="list files, boxes and alt text in this .json or .csv")
    alt = command.add_mutually_exclusive_group().add_argument
    alt("--alt-run", type=Path, metavar="DIR", help="write the alt text with this run folder's captioner")
    alt("--no-alt", action="store_true", help="write no alt text, and download no captioner")
    command.set_defaults(handler=_crop)


def _add_caption(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("paths", nargs="+", metavar="PATH", help=PATHS_HELP)
    add("--run", type=Path, metavar="DIR", help="use the captioner of this run folder")
    add("--json", action="store_true", help="print a JSON row for each photo")
    command.set_defaults(handler=_caption)


def _caption(arguments: argparse.Namespace) -> int:
    preload("cropcap.product.caption_command")
    from cropcap.product.caption_command import caption_command

    return caption_command(arguments)


def _crop(arguments: argparse.Namespace) -> int:
    preload("cropcap.product.crop_command")
    from cropcap.product.crop_command import crop_command

    return crop_command(arguments)
