from tests.finetuning.small import small  # noqa: F401
