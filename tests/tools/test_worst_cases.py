import re
from pathlib import Path

from codekeeper.tools.registry import TOOLS


def test_every_tool_has_a_worst_case_size_test():
    sources = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    tested = {f"codekeeper_{name}" for name in re.findall(r"^def test_(\w+)_fits_in_the_worst_case\(", sources, re.M)}
    assert set(TOOLS) - tested == set()
