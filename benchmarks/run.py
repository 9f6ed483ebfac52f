"""Print the table in docs/speed.md."""

import argparse
import os
import tempfile
from itertools import chain
from pathlib import Path

import captioners
import commands
import croppers
import torch
from inputs import write_inputs

from cropcap.core.devices import pick_device


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="time only the rows that have this word")
    parser.add_argument("--offline", action="store_true", help="use random backbones and drawn scenes")
    parser.add_argument("--rounds", type=int, default=5, help="after one to warm up (default: 5)")
    arguments, device = parser.parse_args(), pick_device()
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CROPCAP_CACHE"] = folder
        inputs = write_inputs(Path(folder), arguments.offline)
        print(f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
        print("| Work | Against | Ours, ms | Theirs, ms | Speed | Target |\n|---|---|---|---|---|---|")
        groups = [commands.files, commands.boxes, commands.starts]
        groups += croppers.one_photo, croppers.training, croppers.folders, captioners.races
        for race in chain.from_iterable(group(inputs) for group in groups):
            if arguments.word in race.work:
                print(race.row(arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
