"""Run every notebook's code, `train` and `crop` in this process, with the steps watched."""

import json
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import torch
from watching import watched_steps

from cropcap.core.devices import pick_device
from cropcap.data.demo import sample_photos
from cropcap.product.cli import main
from cropcap.product.notebook_copies import all_notebooks
from cropcap.settings import CROP_METHODS

plt.switch_backend("agg")
photo = str(sample_photos()[0].path)
with tempfile.TemporaryDirectory() as out, watched_steps():
    # Off the CPU, a decoder's loops run to their limits.
    brief = [
        f"{name}.steps=2"
        for name in ("scst.train", "focus.scst.train", "planted.cure", "improved_scst.train")
    ] + [
        f"{name}.max_{part}=3"
        for name in ("captioner", "improved_captioner")
        for part in ("words", "phrases")
    ]
    for path in all_notebooks():
        names = {"profile": "smoke", "data": None, "out": out, "overrides": brief, "retrain": False}
        for cell in nbformat.read(path, 4).cells:
            if cell.cell_type == "code" and "parameters" not in cell.metadata.get("tags", []):
                exec(compile(cell.source, path.name, "exec"), names)
                plt.close("all")
    for model in ("cropper", "captioner"):
        assert (
            main(
                ["train", model, "--profile=smoke", f"--out={out}", *(f"--set={change}" for change in brief)]
            )
            == 0
        )
    for method in CROP_METHODS:
        assert main(["crop", photo, "--json", "--top=2", f"--method={method}", f"--run={out}"]) == 0

used = {operator.name() for operator in torch.get_device_module(pick_device()).operators}
Path(sys.argv[1]).write_text(json.dumps(sorted(used)))
