from tests.finetuning.small import small, tiny  # noqa: F401
from tests.training.pictures import no_pictures  # noqa: F401
