import os
from pathlib import Path

import pytest
from hypothesis import settings

from rsretrieval_gui.core.errors import WeightsUnavailableError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.features.pretrained import mobilenet

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real imagery in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def weights():
    try:
        return run(mobilenet(Tiling()).weights.fetch())
    except WeightsUnavailableError as error:
        pytest.skip(str(error))
