"""Copy a laptop run's weights and studies into the package: ship.py RUN_FOLDER."""

import sys
from pathlib import Path

from cropcap.product.shipping import ship

ship(Path(sys.argv[1]))
