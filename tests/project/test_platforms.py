"""What other systems do to the product, as far as any system can emulate it."""

import io
import sys

import pytest
import typer

import ctrlopt as co
from ctrlopt.cli.console import print_table, run
from ctrlopt.core.formatting import shell_word


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("utf-8", "θ ± 2 °C² ≤ 温"),
        ("cp1252", "theta ± 2 °C² <= \\u6e29"),
        ("cp1250", "theta ± 2 °C^2 <= \\u6e29"),
        ("ascii", "theta +/- 2 degC^2 <= \\u6e29"),
    ],
)
def test_output_is_printed_in_any_code_page(monkeypatch, encoding, expected):
    app = typer.Typer()

    @app.command()
    def show():
        print("θ ± 2 °C² ≤ 温")
        print_table(["name"], [["θ ± 2 °C² ≤ 温"]])

    output = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", output)
    monkeypatch.setattr(sys, "argv", ["show"])
    with pytest.raises(SystemExit, match="0"):
        run(app)
    output.seek(0)
    assert output.read().count(expected) == 2


@pytest.mark.parametrize(
    ("platform", "path", "word"),
    [
        ("win32", r"C:\rigs\oven.db", r"C:\rigs\oven.db"),
        ("win32", r"C:\My rigs\oven's.db", '"C:\\My rigs\\oven\'s.db"'),
        ("linux", "my rigs/oven.db", "'my rigs/oven.db'"),
    ],
)
def test_a_hint_quotes_a_path_for_the_users_shell(monkeypatch, platform, path, word):
    monkeypatch.setattr(sys, "platform", platform)
    assert shell_word(path) == word


@pytest.mark.skipif(sys.platform == "win32", reason="SQLite writes that byte only on Unix")
def test_the_byte_that_sqlite_leaves_on_a_fat_drive_is_a_new_store(tmp_path):
    store = tmp_path / "study.db"
    store.write_bytes(b"S")
    co.minimize(sum, [(0, 1)], budget=2, store=store)
    assert co.Study.open(store).result().nfev == 2

    store.write_bytes(b"7")
    with pytest.raises(ValueError, match="not a ctrlopt study"):
        co.Study([(0, 1)], store=store)
    assert store.read_bytes() == b"7"


def test_a_dask_client_that_is_closed_between_trials_leaves_what_has_finished():
    distributed = pytest.importorskip("distributed")
    cluster = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.Client(n_workers=1, **cluster) as client:
        options = {"executor": client.get_executor(), "workers": 1}
        result = co.minimize(sum, [(0, 1)], budget=5, callback=lambda *_: client.close(), **options)
    assert result.nfev == 1
    assert "stopped taking work" in result.message


def test_a_billion_repeats_are_refused():
    with pytest.raises(ValueError, match="repeats must be"):
        co.compare(sum, space=[(0, 1)], repeats=10**9)
