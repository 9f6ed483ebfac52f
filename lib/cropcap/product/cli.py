"""The `cropcap` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from cropcap.core.errors import CropcapError
from cropcap.product.options import data, feedback, photos, review, runs


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, extra = parser.parse_known_args(argv)
    if extra and arguments.command != "lab":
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
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for group in (photos, review, feedback, runs, data):
        group.add_commands(commands)
    return parser
