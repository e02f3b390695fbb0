import runpy
from pathlib import Path


def test_the_api_reference_matches_the_code():
    script = runpy.run_path(str(Path(__file__).parents[2] / ".ci" / "api_reference.py"))
    written = script["PAGE"].read_text(encoding="utf-8")
    assert written == script["page"](), "run: python .ci/api_reference.py"
