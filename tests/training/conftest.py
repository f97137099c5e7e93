import pytest


@pytest.fixture(autouse=True, scope="session")
def _train_extra():
    pytest.importorskip("timm", reason="needs the train extra")
