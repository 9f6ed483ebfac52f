"""The options of the commands that look after data."""

import argparse
from pathlib import Path


def add_commands(commands: argparse._SubParsersAction) -> None:
    command = commands.add_parser("fetch", help="download a data set from its publisher")
    command.add_argument("name", choices=["fcdb", "coco"])
    command.add_argument(
        "--data", type=Path, required=True, metavar="DIR", help="the data set goes in DIR/NAME"
    )
    command.set_defaults(handler=_fetch)

    command = commands.add_parser(
        "reduce", help="copy a data set at the size that the published figures used"
    )
    command.add_argument("name", choices=["fcdb", "flickr8k", "coco", "unsplash"])
    command.add_argument(
        "--data", type=Path, required=True, metavar="DIR", help="your download is in DIR/NAME"
    )
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="the copy goes in DIR/NAME")
    command.set_defaults(handler=_reduce)


def _fetch(arguments: argparse.Namespace) -> None:
    from cropcap.data.downloads import fetch_coco, fetch_fcdb

    fetch = fetch_fcdb if arguments.name == "fcdb" else fetch_coco
    print(fetch(arguments.data / arguments.name))


def _reduce(arguments: argparse.Namespace) -> None:
    from cropcap.data.manifests import compare
    from cropcap.data.reductions import reduce

    dataset = reduce(arguments.name, arguments.data / arguments.name, arguments.out / arguments.name)
    print(dataset, compare(arguments.name, dataset), sep="\n")
