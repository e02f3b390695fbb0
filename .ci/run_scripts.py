"""Run example scripts, and the Python blocks of Markdown pages, each in an empty folder.

A page's blocks run in order as one script, with the page's own line numbers in tracebacks.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def code_of(page: Path) -> str:
    """The page with every line outside its Python blocks left blank."""
    lines = []
    indent = None
    for line in page.read_text(encoding="utf-8").splitlines():
        if line.strip().startswith("```"):
            indent = line.index("`") if line.strip() == "```python" else None
            lines.append("")
        else:
            lines.append("" if indent is None else line[indent:])
    return "\n".join(lines)


def passes(path: Path, full: bool) -> bool:
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        script = path.resolve()
        if path.suffix == ".md":
            script = Path(folder, f"page_{path.stem}.py")
            script.write_text(code_of(path), encoding="utf-8")
        done = subprocess.run(
            [sys.executable, script, *(["--full"] if full else [])],
            cwd=folder,
            # Two scripts run at once, and would fight over BLAS threads.
            env={**os.environ, "MPLBACKEND": "Agg", "OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=None if full else 600,
        )
    verdict = "FAILED" if done.returncode else "ok"
    output = f"\n{done.stdout}" if done.returncode or full else ""
    print(f"{verdict:6} {time.perf_counter() - start:6.1f} s  {path}{output}", flush=True)
    return not done.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="Markdown pages and Python scripts")
    parser.add_argument("--full", action="store_true", help="pass --full on, and show the output")
    options = parser.parse_args()
    paths = [path for path in options.paths if path.suffix == ".py" or code_of(path).strip()]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda path: passes(path, options.full), paths))
    print(f"scripts: {sum(results)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
