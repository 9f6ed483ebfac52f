"""The `cropcap` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from cropcap.errors import CropcapError
from cropcap.profiles import PROFILES, flatten, get_profile


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, extra = parser.parse_known_args(argv)
    if extra and arguments.run is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    arguments.extra = extra
    try:
        return arguments.run(arguments) or 0
    except (CropcapError, OSError) as error:
        print(f"cropcap: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("cropcap: stopped. The same command carries on from here.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cropcap", description="Rebuild A2-RL photo cropping and captioning taught by written feedback."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    profile = argparse.ArgumentParser(add_help=False)
    profile.add_argument(
        "--profile", choices=PROFILES, default="demo", help="the size to run at (default: demo)"
    )
    profile.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="change a setting; may be repeated"
    )

    command = commands.add_parser(
        "reproduce", parents=[profile], help="run the notebooks and report the claims"
    )
    command.add_argument("--data", type=Path, metavar="DIR", help="the data sets, for laptop and paper")
    command.add_argument("--out", type=Path, metavar="DIR", help="the run folder (default: runs/PROFILE)")
    command.add_argument("--only", default="", metavar="02,03", help="run only these notebooks")
    command.add_argument("--retrain", action="store_true", help="train even where a checkpoint matches")
    command.set_defaults(run=_reproduce)

    command = commands.add_parser("settings", parents=[profile], help="list a profile's settings")
    command.set_defaults(run=_settings)

    command = commands.add_parser(
        "lab", help="open the notebooks in JupyterLab", epilog="Options such as --port=8890 go to JupyterLab."
    )
    command.add_argument(
        "folder",
        type=Path,
        nargs="?",
        default=Path(),
        metavar="DIR",
        help="missing notebooks are copied here",
    )
    command.set_defaults(run=_lab)

    command = commands.add_parser("fetch", help="download a data set from its publisher")
    command.add_argument("name", choices=["fcdb", "coco"])
    command.add_argument(
        "--data", type=Path, required=True, metavar="DIR", help="the data set goes in DIR/NAME"
    )
    command.set_defaults(run=_fetch)

    command = commands.add_parser(
        "reduce", help="copy a data set at the size that the published figures used"
    )
    command.add_argument("name", choices=["fcdb", "flickr8k", "coco", "unsplash"])
    command.add_argument(
        "--data", type=Path, required=True, metavar="DIR", help="your download is in DIR/NAME"
    )
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="the copy goes in DIR/NAME")
    command.set_defaults(run=_reduce)
    return parser


def _reproduce(arguments: argparse.Namespace) -> None:
    from cropcap.chain import reproduce

    only = arguments.only.replace(",", " ").split()
    reproduce(arguments.profile, arguments.data, arguments.out, only, arguments.set, arguments.retrain)


def _settings(arguments: argparse.Namespace) -> None:
    for name, value in flatten(get_profile(arguments.profile, arguments.set)).items():
        print(f"{name}={value}")


def _lab(arguments: argparse.Namespace) -> int:
    from cropcap.lab import open_lab

    return open_lab(arguments.folder, arguments.extra)


def _fetch(arguments: argparse.Namespace) -> None:
    from cropcap.data.downloads import fetch_coco, fetch_fcdb

    fetch = fetch_fcdb if arguments.name == "fcdb" else fetch_coco
    print(fetch(arguments.data / arguments.name))


def _reduce(arguments: argparse.Namespace) -> None:
    from cropcap.data.manifests import compare
    from cropcap.data.reductions import reduce

    dataset = reduce(arguments.name, arguments.data / arguments.name, arguments.out / arguments.name)
    print(dataset, compare(arguments.name, dataset), sep="\n")
