import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora; tests that need it are skipped without it."""
    folder = os.environ.get("MINNLP_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set MINNLP_DATA to the folder of corpora")
    return Path(folder)
