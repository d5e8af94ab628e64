import pytest


@pytest.fixture(autouse=True, scope="module")
def no_pictures():
    """Drawing takes longer than training a toy. A module that imports this fixture draws nothing."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("callbacks.plot_curves", "reports.plot_confusion", "reports.save_figure"):
            patch.setattr(f"minnlp.training.{name}", lambda *_: None)
        yield
