import shlex

import typer
from typer.testing import CliRunner

from ctrlopt.cli.log_options import with_log_options


def invoke(line):
    app = typer.Typer()
    calls = []

    @app.command()
    @with_log_options
    def command(name: str, *, layout: dict):
        calls.append((name, layout))

    answer = CliRunner().invoke(app, shlex.split(line))
    return answer.exception or calls[0]


def test_the_flags_become_keywords():
    flags = "--control 2 --input 'Heater 2' --dt 0.5 --window 1.5.. --leave-out 10:05..10:06:30"
    assert invoke(f"log.csv {flags} --leave-out=-3..4") == (
        "log.csv",
        {
            "control": "2",
            "inputs": ["Heater 2"],
            "dt": 0.5,
            "window": (1.5, None),
            "leave_out": [("10:05", "10:06:30"), (-3, 4)],
        },
    )
    assert invoke("log.csv") == ("log.csv", {})
    assert "takes START..END" in str(invoke("log.csv --window 60-900"))
