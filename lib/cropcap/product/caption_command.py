"""`cropcap caption`."""

import argparse

from cropcap.product.captioner import Captioner, Result
from cropcap.product.inputs import find_photos
from cropcap.product.rows import Row, print_rows, remarks


def caption_command(arguments: argparse.Namespace) -> int:
    inputs = find_photos(arguments.paths)
    rows = ([caption_row(result)] for result in Captioner(arguments.run).caption_inputs(inputs))
    return print_rows(
        rows, len(inputs), arguments.json, lambda row: f"{row['path']}: {row['caption']}", inputs.left_out
    )


def caption_row(result: Result) -> Row:
    if result.caption is None:
        return {"path": str(result.path), "error": result.error}
    row: Row = {"path": str(result.path), "caption": result.caption.text, "phrases": result.caption.phrases}
    if confidences := result.caption.confidences:
        row |= {"confidence": result.caption.confidence, "confidences": confidences}
    return row | remarks(dropped_frames=result.caption.dropped_frames)
