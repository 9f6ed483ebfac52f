"""Where runs, the cache and the notebooks are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
NOTEBOOK_FOLDERS = ("data_prep", "notebooks")  # in the order that they run
SHIPPED_RUN = _PACKAGE / "shipped"  # the package's own weights and studies, laid out as a run


def cache_folder() -> Path:
    if named := os.environ.get("CROPCAP_CACHE"):
        return Path(named).expanduser().resolve()
    import platformdirs  # the GPU checks run without it

    return platformdirs.user_cache_path("cropcap").resolve()


def default_run_folder(profile: str) -> Path:
    """`runs/PROFILE`, beside the notebook folders when called from inside one."""
    here = Path.cwd()
    top = here.parent if here.name in NOTEBOOK_FOLDERS else here
    return Path(os.environ.get("CROPCAP_RUNS") or top / "runs") / profile


def workbook_folder() -> Path:
    """The folder that holds `notebooks` and `data_prep`: inside an installed wheel, or the checkout."""
    return _PACKAGE / "workbook" if (_PACKAGE / "workbook").is_dir() else _PACKAGE.parents[1]
