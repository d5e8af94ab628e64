import pytest

from tests.tagging.corpora import write_t5
from tests.training.pictures import no_pictures  # noqa: F401


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    return write_t5(tmp_path_factory.mktemp("t5"))
