import os
from pathlib import Path

import pytest
from hypothesis import settings

from cropcap.data.layouts import write_stand_in
from cropcap.runs import open_run

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def smoke(tmp_path):
    return open_run("smoke", out=tmp_path / "run")


@pytest.fixture
def stand_in(tmp_path):
    return lambda name: write_stand_in(name, tmp_path / "données du projet" / name)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("CROPCAP_DATA"):
        pytest.skip("CROPCAP_DATA does not name a folder of real data sets")
    return Path(os.environ["CROPCAP_DATA"]).resolve()
