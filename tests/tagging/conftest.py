from tests.training.pictures import no_pictures  # noqa: F401
