"""The `cropcap` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cropcap.errors import CropcapError
from cropcap.preloading import preload
from cropcap.profiles import PROFILES, flatten, get_profile
from cropcap.settings import CROP_METHODS, STUDIES

PATHS_HELP = "photos, folders or patterns such as 'trip/**/*.jpg'"
STORE = Path("feedback.sqlite")
MOST_COUNT = 256  # of seeds, or of processes


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, extra = parser.parse_known_args(argv)
    if extra and arguments.handler is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    arguments.extra = extra
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may lack a name's letters
    try:
        return arguments.handler(arguments) or 0
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (CropcapError, OSError) as error:
        print(f"cropcap: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("cropcap: stopped. What was finished is kept.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cropcap", description="Rebuild A2-RL photo cropping and captioning taught by written feedback."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_crop(commands.add_parser("crop", help="crop your own photos"))
    _add_caption(commands.add_parser("caption", help="describe your own photos"))
    _add_feedback(commands.add_parser("feedback", help="correct the captions in a web form"))
    _add_teach(commands.add_parser("teach", help="learn from what the form collected"))

    command = commands.add_parser("reproduce", help="run the notebooks and report the claims")
    _add_run_options(command, "demo")
    command.add_argument("--only", default="", metavar="02,03", help="run only these notebooks")
    command.add_argument("--retrain", action="store_true", help="train even where a checkpoint matches")
    command.set_defaults(handler=_reproduce)

    command = commands.add_parser("study", help="run an experiment over several seeds; resumable")
    command.add_argument("name", choices=STUDIES)
    _add_run_options(command, "laptop")
    command.add_argument("--seeds", type=_count, metavar="N", help="(default: as in docs/results.md)")
    command.set_defaults(handler=_study)

    command = commands.add_parser("train", help="train the improved models, for `--run`")
    command.add_argument("name", choices=["cropper", "captioner"])
    _add_run_options(command, "laptop")
    command.set_defaults(handler=_train)

    command = commands.add_parser("settings", help="list a profile's settings")
    _add_profile_options(command, "demo")
    command.set_defaults(handler=_settings)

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
    command.set_defaults(handler=_lab)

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
    return parser


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MOST_COUNT):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {MOST_COUNT}")
    return int(text)


def _add_profile_options(command: argparse.ArgumentParser, default: str) -> None:
    command.add_argument(
        "--profile", choices=PROFILES, default=default, help=f"the size to run at (default: {default})"
    )
    command.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="change a setting; may be repeated"
    )


def _add_run_options(command: argparse.ArgumentParser, profile: str) -> None:
    _add_profile_options(command, profile)
    command.add_argument("--data", type=Path, metavar="DIR", help="the data sets, for laptop and paper")
    command.add_argument("--out", type=Path, metavar="DIR", help="the run folder (default: runs/PROFILE)")
    command.add_argument(
        "--processes",
        type=_count,
        default=1,
        metavar="N",
        help="share features and training among N GPUs, or N CPU processes",
    )


def _add_crop(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("paths", nargs="+", metavar="PATH", help=PATHS_HELP)
    add("--ratio", action="append", default=[], metavar="16:9", help="may be repeated (default: any shape)")
    add("--size", action="append", default=[], metavar="640x360", help="scale to this size; may be repeated")
    add("--top", type=int, default=1, metavar="K", help="the K best different crops of each shape")
    add("--method", choices=CROP_METHODS, help="(default: the first of these that is trained)")
    add("--fast", action="store_true", help="the same as --method fast")
    add("--out", type=Path, metavar="DIR", help="where crops go (default: crops, or nowhere with --json)")
    add("--run", type=Path, metavar="DIR", help="use the models of this run folder")
    add("--json", action="store_true", help="print a JSON row for each crop")
    add("--overwrite", action="store_true", help="replace earlier crops of the same name")
    add("--keep-gps", action="store_true", help="copy the photo's GPS position to its crops")
    command.set_defaults(handler=_crop)


def _add_caption(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("paths", nargs="+", metavar="PATH", help=PATHS_HELP)
    add("--run", type=Path, metavar="DIR", help="use the captioner of this run folder")
    add("--json", action="store_true", help="print a JSON row for each photo")
    command.set_defaults(handler=_caption)


def _add_feedback(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("paths", nargs="*", metavar="PATH", help=f"{PATHS_HELP} (default: those in the store)")
    add("--store", type=Path, default=STORE, metavar="FILE", help=f"where answers go (default: {STORE})")
    add("--run", type=Path, metavar="DIR", help="use the captioner of this run folder")
    add("--port", type=int, default=8866, help="on localhost (default: 8866)")
    add("--no-browser", action="store_true", help="only print the form's address")
    add("--export", type=Path, metavar="FILE", help="write the store as JSON Lines, and serve nothing")
    add(
        "--import", type=Path, metavar="FILE", dest="import_from", help="add an export to the store, likewise"
    )
    command.set_defaults(handler=_feedback)


def _add_teach(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--store", type=Path, default=STORE, metavar="FILE", help=f"the form's answers (default: {STORE})")
    add("--run", type=Path, metavar="DIR", help="start from the captioner of this run folder")
    add("--out", type=Path, required=True, metavar="DIR", help="a new run folder for the taught captioner")
    add("--fbn", action="store_true", help="add the feedback network's reward; slower")
    command.set_defaults(handler=_teach)


def _caption(arguments: argparse.Namespace) -> int:
    preload("timm")
    from cropcap.product.caption_command import caption_command

    return caption_command(arguments)


def _feedback(arguments: argparse.Namespace) -> int:
    from cropcap.product.feedback_command import feedback_command

    return feedback_command(arguments)


def _teach(arguments: argparse.Namespace) -> None:
    preload("timm")
    from cropcap.product.teach_command import teach_command

    teach_command(arguments.store, arguments.out, arguments.run, arguments.fbn)


def _crop(arguments: argparse.Namespace) -> int:
    preload("timm")
    from cropcap.product.crop_command import crop_command

    return crop_command(arguments)


def _study(arguments: argparse.Namespace) -> None:
    from cropcap.launching import together
    from cropcap.runs import open_run
    from cropcap.studies import run_study

    run = open_run(arguments.profile, arguments.data, arguments.out, arguments.set)
    seeds = arguments.seeds or STUDIES[arguments.name]
    together(partial(run_study, run, arguments.name, seeds), arguments.processes)


def _train(arguments: argparse.Namespace) -> None:
    from cropcap.launching import together
    from cropcap.product.shipping import train_captioner, train_cropper
    from cropcap.runs import open_run

    run = open_run(arguments.profile, arguments.data, arguments.out, arguments.set)
    train, command = (train_cropper, "crop") if arguments.name == "cropper" else (train_captioner, "caption")
    done = f"Done. Use it with: cropcap {command} PHOTO --run {run.folder}"
    together(partial(train, run), arguments.processes, then=lambda: print(done))


def _reproduce(arguments: argparse.Namespace) -> None:
    preload("cropcap.chain")
    from cropcap.chain import reproduce

    only = arguments.only.replace(",", " ").split()
    reproduce(
        arguments.profile,
        arguments.data,
        arguments.out,
        only,
        arguments.set,
        arguments.retrain,
        arguments.processes,
    )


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
