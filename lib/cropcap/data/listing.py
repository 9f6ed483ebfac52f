"""The files below a folder."""

import os
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

# Where a NAS or an operating system keeps thumbnails and deleted files.
_SYSTEM_FOLDERS = {
    *("@eadir", "@__thumb", "@transcode", "@recycle", "@recently-snapshot", "#recycle", "#snapshot"),
    *("__macosx", "$recycle.bin", "recycler", "system volume information", "lost+found"),
}


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)  # what each is, such as "hidden file"
    unreadable: dict[Path, str] = field(default_factory=dict)  # folders, with the cause


def list_files(folder: Path) -> list[Path]:
    """Every file at any depth, without hidden ones and those in a system's own folders."""
    return walk(folder).files


def walk(top: Path) -> Listing:
    """Links are followed, and each folder is entered once: by its own name if it has one below `top`."""
    found, entered, waiting = Listing(), set(), deque([top])
    while waiting:
        folder = waiting.popleft()
        if (real := os.path.realpath(folder)) in entered:
            found.left_out[folder] = "repeated folder"
            continue
        entered.add(real)
        found.folders.append(folder)
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            found.unreadable[folder], names = str(error.strerror), []
        for path in (folder / name for name in names):
            is_folder = os.path.isdir(path)
            if reason := reason_to_skip(path, is_folder, top):
                found.left_out[path] = reason
            elif is_folder:
                (waiting.append if path.is_symlink() else waiting.appendleft)(path)
            else:
                found.files.append(path)
    found.files.sort(key=lambda path: (path.parts[:-1], path.name))
    return found


def reason_to_skip(path: Path, is_folder: bool, top: Path) -> str | None:
    if path.name.startswith("."):
        return "hidden folder" if is_folder else "hidden file"
    if is_folder and path.name.casefold() in _SYSTEM_FOLDERS:
        return "system folder"
    if is_folder and path.is_symlink():
        above = path.resolve()
        if top.resolve().is_relative_to(above) or path.parent.resolve().is_relative_to(above):
            return "looping link"
    return None
