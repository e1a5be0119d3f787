import re
import shutil

import pytest


@pytest.mark.parametrize("page", ["docs/python.md", "docs/onnx.md"])
def test_examples_run(repository, page):
    examples = re.findall(r"^```python\n(.*?)^```", (repository / page).read_text(encoding="utf-8"), re.S | re.M)
    assert examples
    shutil.copytree(repository / "samples", "samples")
    exec(compile("\n".join(examples), page, "exec"), {})
