"""The options of the commands that train, and of `lab`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from cropcap.core.overrides import flatten
from cropcap.core.preloading import preload
from cropcap.profiles import PROFILES, get_profile

MOST_COUNT = 256  # of seeds, or of processes


def add_commands(commands: argparse._SubParsersAction) -> None:
    command = commands.add_parser("reproduce", help="run the notebooks and report the claims")
    _add_run_options(command, "demo")
    command.add_argument("--only", default="", metavar="02,03", help="run only these notebooks")
    command.set_defaults(handler=_reproduce)

    command = commands.add_parser("study", help="run an experiment over several seeds; resumable")
    command.add_argument("name", nargs="?", help="leave it out for a list")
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
        "lab",
        help="open the notebooks in JupyterLab",
        usage="cropcap lab [DIR] [JupyterLab's options, such as --port 8890]",
        description="Notebooks that DIR lacks are copied there. Older ones stay, beside the new.",
    )
    command.set_defaults(handler=_lab)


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
    command.add_argument(
        "--data", type=Path, metavar="DIR", help="data sets or your own labels, in place of drawn scenes"
    )
    command.add_argument("--out", type=Path, metavar="DIR", help="the run folder (default: runs/PROFILE)")
    command.add_argument("--retrain", action="store_true", help="train even where a checkpoint matches")
    command.add_argument(
        "--processes",
        type=_count,
        default=1,
        metavar="N",
        help="share features and training among N GPUs, or N CPU processes",
    )


def _reproduce(arguments: argparse.Namespace) -> None:
    preload("cropcap.product.chain")
    from cropcap.product.chain import reproduce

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


def _study(arguments: argparse.Namespace) -> None:
    from cropcap.experiments.studies import study_named
    from cropcap.product.run_commands import study

    study_named(arguments.name)
    _in_the_run(arguments, partial(study, name=arguments.name, seeds=arguments.seeds))


def _train(arguments: argparse.Namespace) -> None:
    from cropcap.product.run_commands import train_captioner, train_cropper

    train, command = (train_cropper, "crop") if arguments.name == "cropper" else (train_captioner, "caption")
    _in_the_run(arguments, train, f"Done. Use it with: cropcap {command} PHOTO --run")


def _in_the_run(arguments: argparse.Namespace, work: Callable[[Any], None], done: str = "") -> None:
    from cropcap.core.launching import together
    from cropcap.runs import open_run

    run = open_run(arguments.profile, arguments.data, arguments.out, arguments.set, arguments.retrain)
    with run.locked():
        together(partial(work, run), arguments.processes, lambda: done and print(done, run.folder))


def _lab(arguments: argparse.Namespace) -> int:
    from cropcap.product.lab import open_lab

    return open_lab(arguments.extra)
