"""Tests and notebooks share one scratch cache and run folder, and never touch the user's."""

import os
import tempfile

import pytest


def pytest_configure(config: pytest.Config) -> None:
    scratch = tempfile.TemporaryDirectory(prefix="cropcap-tests-")
    config.add_cleanup(scratch.cleanup)
    os.environ["CROPCAP_CACHE"] = os.path.join(scratch.name, "cache")
    os.environ["CROPCAP_RUNS"] = os.path.join(scratch.name, "runs")
