import hashlib

import pytest

from codekeeper.outline import Outliner


@pytest.fixture(scope="package")
def outline():
    outliner = Outliner()
    yield lambda name, text: outliner.symbols(name, text, hashlib.sha256(text.encode()).hexdigest())
    outliner.close()
