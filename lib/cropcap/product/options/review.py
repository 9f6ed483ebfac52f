"""The options of `review`."""

import argparse

from cropcap.core.preloading import preload
from cropcap.product.options.photos import add_choice_options


def add_commands(commands: argparse._SubParsersAction) -> None:
    command = commands.add_parser(
        "review",
        help="check and adjust crops in a web page",
        description="Check and adjust crops, doubtful ones first. Changes are saved in crops.csv, "
        "beside the photos, and `cropcap crop` then uses them.",
    )
    add_choice_options(command)
    command.add_argument("--port", type=int, default=8867, help="on localhost (default: 8867)")
    command.add_argument("--no-browser", action="store_true", help="only print the page's address")
    command.set_defaults(handler=_review)


def _review(arguments: argparse.Namespace) -> int:
    preload("cropcap.product.review_command")
    from cropcap.product.review_command import review_command

    return review_command(arguments)
