"""Each worker's tests and notebooks share a scratch cache and run folder, and never touch the user's."""

import os
import tempfile

import pytest


def pytest_configure(config: pytest.Config) -> None:
    scratch = tempfile.TemporaryDirectory(prefix="cropcap-tests-")
    config.add_cleanup(scratch.cleanup)
    os.environ["CROPCAP_CACHE"] = os.path.join(scratch.name, "cache")
    os.environ["CROPCAP_RUNS"] = os.path.join(scratch.name, "runs")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """A file stays on one worker. So does the demo, whose notebooks load what earlier ones trained."""
    for item in items:
        is_demo = item.path.suffix == ".ipynb" or item.path.stem == "test_learning"
        item.add_marker(pytest.mark.xdist_group("demo" if is_demo else item.path.stem))
