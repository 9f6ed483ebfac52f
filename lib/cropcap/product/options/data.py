"""The options of the commands that look after data."""

import argparse
from collections import Counter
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

    command = commands.add_parser("cache", help="show what the cache holds, or clear it")
    command.add_argument("--clear", action="store_true", help="remove all that no running process needs")
    command.set_defaults(handler=_cache)


def _fetch(arguments: argparse.Namespace) -> None:
    from cropcap.data.downloads import fetch_coco, fetch_fcdb

    fetch = fetch_fcdb if arguments.name == "fcdb" else fetch_coco
    print(fetch(arguments.data / arguments.name))


def _reduce(arguments: argparse.Namespace) -> None:
    from cropcap.data.manifests import compare
    from cropcap.data.reductions import reduce

    dataset = reduce(arguments.name, arguments.data / arguments.name, arguments.out / arguments.name)
    print(dataset, compare(arguments.name, dataset), sep="\n")


def _cache(arguments: argparse.Namespace) -> None:
    from cropcap.core.locations import cache_folder
    from cropcap.data import cache_space

    if arguments.clear:
        print(f"Removed {cache_space.clear() / 1e6:,.1f} MB.")
    sizes: Counter[str] = Counter()
    for entry in cache_space.entries():
        sizes[entry.kind] += entry.size
    print(
        f"{cache_folder()}: {sizes.total() / 1e6:,.1f} MB, with a bound of {cache_space.bound() / 1e9:g} GB"
    )
    for kind, size in (+sizes).most_common():
        print(f"{size / 1e6:12,.1f} MB  {kind}")
    if arguments.clear and sizes.total():
        print("A running process, such as an open notebook, needs these. Clear again once it has ended.")
