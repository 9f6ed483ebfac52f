"""The options of `correct`, `feedback` and `teach`."""

import argparse
from pathlib import Path

from cropcap.core.preloading import preload
from cropcap.product.options.photos import PATHS_HELP

STORE = Path("feedback.sqlite")


def add_commands(commands: argparse._SubParsersAction) -> None:
    _add_correct(commands.add_parser("correct", help="correct a photo's caption, in a sentence"))
    _add_feedback(commands.add_parser("feedback", help="correct the captions in a web form"))
    _add_teach(commands.add_parser("teach", help="learn from the corrections in a store"))


def _add_correct(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("photo", type=Path, metavar="PHOTO")
    add("feedback", metavar="SENTENCE", help='such as "That\'s a cat, not a dog."')
    add("--store", type=Path, default=STORE, metavar="FILE", help=f"where the answer goes (default: {STORE})")
    add("--run", type=Path, metavar="DIR", help="correct this run folder's captioner")
    add("--json", action="store_true", help="print a JSON row")
    command.set_defaults(handler=_correct)


def _add_feedback(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("paths", nargs="*", metavar="PATH", help=f"{PATHS_HELP} (default: those in the store)")
    add("--store", type=Path, default=STORE, metavar="FILE", help=f"where answers go (default: {STORE})")
    add("--run", type=Path, metavar="DIR", help="caption the photos with this run folder's captioner")
    add("--port", type=int, default=8866, help="on localhost (default: 8866)")
    add("--no-browser", action="store_true", help="only print the form's address")
    add(
        "--export",
        type=Path,
        metavar="FILE",
        help="write the answered photos as JSON Lines, and serve nothing",
    )
    add(
        "--import", type=Path, metavar="FILE", dest="import_from", help="add an export to the store, likewise"
    )
    add(
        "--remove",
        nargs="+",
        action="extend",
        metavar="PHOTO",
        help="erase photos and their answers from the store, likewise: by file, name or digest",
    )
    command.set_defaults(handler=_feedback)


def _add_teach(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--store", type=Path, default=STORE, metavar="FILE", help=f"the form's answers (default: {STORE})")
    add("--run", type=Path, metavar="DIR", help="start from the captioner of this run folder")
    add("--out", type=Path, required=True, metavar="DIR", help="a new run folder for the taught captioner")
    add("--fbn", action="store_true", help="also train the weights, with the FBN's reward; slow")
    command.set_defaults(handler=_teach)


def _correct(arguments: argparse.Namespace) -> None:
    preload("cropcap.product.correct_command")
    from cropcap.product.correct_command import correct_command

    correct_command(arguments.photo, arguments.feedback, arguments.store, arguments.run, arguments.json)


def _feedback(arguments: argparse.Namespace) -> int:
    from cropcap.product.feedback_command import feedback_command

    return feedback_command(arguments)


def _teach(arguments: argparse.Namespace) -> None:
    preload("cropcap.product.teach_command")
    from cropcap.product.teach_command import teach_command

    teach_command(arguments.store, arguments.out, arguments.run, arguments.fbn)
