"""Record the photos in a data folder as those behind the published figures: write_manifests.py DATA."""

import sys
from pathlib import Path

from cropcap.data.layouts import READERS
from cropcap.data.manifests import write_manifest

for name, read in READERS.items():
    write_manifest(name, read(Path(sys.argv[1]) / name))
