import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
# For scripts/plant_bugs.py, which needs a failure but not its smallest form.
settings.register_profile("unshrunk", settings.get_profile("seeded"), phases=[Phase.explicit, Phase.generate])
settings.load_profile("unshrunk" if os.environ.get("MINNLP_PLANTED") else "seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora; tests that need it are skipped without it."""
    folder = os.environ.get("MINNLP_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set MINNLP_DATA to the folder of corpora")
    return Path(folder)


@pytest.fixture(scope="session")
def t5():
    """The real t5-small, shared between tests: do not change it."""
    import minnlp

    return minnlp.load("t5-small", device="cpu")
