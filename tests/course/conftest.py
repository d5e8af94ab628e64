from functools import cache
from pathlib import Path

import pytest

from minnlp.course.assignment import load_assignment
from minnlp.course.build import build
from minnlp.course.limits import Limits


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder that an assignment was built into, shared between tests: do not change it."""

    @cache
    def folder_of(name):
        folder = tmp_path_factory.mktemp(name)
        own = Path(__file__).with_name(name)
        build(load_assignment(own if own.is_dir() else name), folder, "a teacher's seed", Limits())
        return folder

    return folder_of
