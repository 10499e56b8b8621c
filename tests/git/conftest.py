import pytest

from codekeeper.git import Mirror
from tests.origins import Origin


@pytest.fixture
def origin(tmp_path):
    return Origin(tmp_path / "origin")


@pytest.fixture
def mirror(tmp_path):
    return Mirror(tmp_path / "mirror")
