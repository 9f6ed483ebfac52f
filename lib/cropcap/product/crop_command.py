"""`cropcap crop`: writing the crops, and a row for each."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cropcap.core.errors import CropcapError
from cropcap.data.photo_file import PhotoFile
from cropcap.data.photos import PhotoError
from cropcap.product.batches import Seen, opened_in_batches, see
from cropcap.product.cropper import Crop, Cropper, Result, checked_shapes
from cropcap.product.inputs import Inputs, find_photos
from cropcap.product.keeping import checked_names
from cropcap.product.manifest import Manifest
from cropcap.product.pipeline import on_threads
from cropcap.product.reviewed import as_reviewed
from cropcap.product.rows import Row, print_rows, remarks
from cropcap.product.shapes import Shape

if TYPE_CHECKING:  # boxes alone need neither libvips nor a captioner, and start sooner without
    from cropcap.product.captioner import Caption
    from cropcap.product.export import Original
    from cropcap.product.outputs import Outputs


class Opened(NamedTuple):
    for_cropper: Seen
    for_captioner: Seen | None
    original: "Original | None"


class Cropped(NamedTuple):
    result: Result
    caption: "Caption | None" = None
    original: "Original | None" = None
    targets: Sequence[Path] = ()


def crop_command(arguments: argparse.Namespace) -> int:
    shapes, keep = (
        checked_shapes(arguments.ratio, arguments.size, arguments.top),
        checked_names(arguments.keep),
    )
    if (arguments.alt_run or arguments.no_alt) and not arguments.manifest:
        raise CropcapError("--alt-run and --no-alt are about a manifest's alt text. Add --manifest FILE.")
    inputs = find_photos(arguments.paths, skip_crops=True)
    outputs = _outputs(arguments, inputs)
    manifest = arguments.manifest and Manifest(arguments.manifest, inputs, arguments.overwrite)
    ranked = len(shapes) > 1 or arguments.top > 1

    def claimed() -> Iterator[Cropped]:
        for item, photo in zip(inputs, _cropped(arguments, inputs, shapes, keep, bool(outputs)), strict=True):
            if outputs and photo.original:
                targets = [outputs.claim(item, photo.original, crop) for crop in photo.result.crops]
                photo = photo._replace(targets=targets)
            yield photo

    def finish(photo: Cropped) -> tuple[Cropped, list[Row]]:
        return photo._replace(original=None), list(_rows(photo, outputs, arguments.overwrite, ranked))

    def rows() -> Iterator[list[Row]]:
        for photo, found in on_threads(finish, claimed()) if outputs else map(finish, claimed()):
            if manifest:
                manifest.add(photo.result, found, photo.caption)
            yield found

    status = print_rows(
        rows(), len(inputs), arguments.json, lambda row: f"{row['path']} -> {row['out']}", inputs.left_out
    )
    if manifest:
        manifest.write()
    return status


def _outputs(arguments: argparse.Namespace, inputs: Inputs) -> "Outputs | None":
    out = arguments.out or (None if arguments.json else Path("crops"))
    if out is None:
        if arguments.format or arguments.quality is not None:
            raise CropcapError("--json writes no files for --format or --quality to apply to. Add --out DIR.")
        return None
    if out.exists() and not out.is_dir():
        raise CropcapError(f"{out} is a file. --out names the folder that the crops go in.")
    from cropcap.product.export import LOSSY, checked_quality, kind_named_by
    from cropcap.product.outputs import Outputs, leave_out_crops

    kind = kind_named_by(Path(f"crop.{arguments.format}")) if arguments.format else None
    if checked_quality(arguments.quality) and kind and kind not in LOSSY:
        raise CropcapError(f"{kind} is lossless, and has no --quality. Leave that out, or choose webp.")
    leave_out_crops(inputs, out)
    return Outputs(out, inputs, arguments.top > 1, kind)


def _cropped(
    arguments: argparse.Namespace, inputs: Inputs, shapes: list[Shape], keep: Sequence[str], to_files: bool
) -> Iterator[Cropped]:
    """The models and the files share each photo's decoding."""
    cropper, captioner = Cropper(arguments.method, arguments.run, arguments.fast), None
    if arguments.manifest and not arguments.no_alt:
        from cropcap.product.captioner import Captioner

        captioner = Captioner(arguments.alt_run)
    if to_files:
        from cropcap.product.export import Original

    def open_photo(path: Path) -> Opened:
        return Opened(
            see(file := PhotoFile(path), **cropper.way_of_seeing(keep)),
            see(file, captioner.model.settings.backbone.size) if captioner else None,
            Original(file, arguments.keep_gps, arguments.quality) if to_files else None,
        )

    def answer(photos: list[Opened]) -> list[tuple[list[Crop], "Caption | None", "Original | None"]]:
        crops = cropper.crop_seen([photo.for_cropper for photo in photos], shapes, arguments.top, keep)
        described = [photo.for_captioner for photo in photos if photo.for_captioner]
        captions = captioner.caption_seen(described) if captioner else [None] * len(photos)
        return list(zip(crops, captions, (photo.original for photo in photos), strict=True))

    def held(photo: Opened) -> int:
        return photo.original.bytes_held if photo.original else 0

    extras: dict[Path, tuple[Caption | None, Original | None]] = {}

    def results() -> Iterator[Result]:
        is_light = cropper.uses_one_thread(keep) and not (captioner or to_files)
        for path, found, error in opened_in_batches(
            inputs, open_photo, answer, is_light, held if to_files else None
        ):
            extras[path] = found[1:] if found else (None, None)
            yield Result(path, found[0] if found else [], error)

    return (Cropped(result, *extras.pop(result.path)) for result in as_reviewed(results()))


def _rows(photo: Cropped, outputs: "Outputs | None", overwrite: bool, ranked: bool) -> Iterator[Row]:
    where: Row = {"path": str(photo.result.path)}
    if photo.result.error:
        yield where | {"error": photo.result.error}
    # A saved box also moves the other crops of its shape down a rank.
    reviewed = {(crop.ratio, crop.output_size) for crop in photo.result.crops if crop.reviewed}
    for n, crop in enumerate(photo.result.crops):
        which = {"ratio": crop.ratio, "rank": crop.rank} if ranked or crop.ratio else {}
        row = where | {"size": crop.size, "box": crop.box, "score": crop.score} | which | _notes(crop)
        try:
            if outputs and photo.original:
                may_update = (crop.ratio, crop.output_size) in reviewed
                was_done = outputs.write(photo.targets[n], photo.original, crop, overwrite, may_update)
                row |= {"out": str(photo.targets[n])} | remarks(already_done=was_done)
            yield row
        except PhotoError as error:
            yield where | which | {"error": error.cause}


def _notes(crop: Crop) -> Row:
    position = " ".join(f"{100 * share:g}%" for share in crop.focal_point)
    return {"focal_point": crop.focal_point, "object_position": position, "doubt": crop.doubt} | remarks(
        enlarged=crop.enlarged,
        dropped_frames=crop.dropped_frames,
        not_found=crop.not_found,
        cannot_fit=crop.cannot_fit,
        reviewed=crop.reviewed,
    )
