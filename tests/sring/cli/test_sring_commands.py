import json
import sys

import pandas as pd
import pytest

import sring
from sring.cli import main


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["sring", *line.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        return err if status else json.loads(out) if "--json" in line else out

    return run


def test_simulate(command, tmp_path):
    assert "10 sites (6 floors)" in command("simulate --floors 6 --traffic up-peak --plot day.svg")
    assert "floor 5 down" in (tmp_path / "day.svg").read_text()
    found = command("simulate -1,0,0,0,0,-2,2,0,0,0,0,0 --exact --steps 1e3 --json")
    assert found["cost"] == sring.Ring(steps=1000).cost("balance")
    assert found["exact_cost"] == pytest.approx(2.43119209)


def test_a_policy_from_another_ring_is_pointed_out(command, monkeypatch, capsys):
    command("tune --cars 3 --start greedy --budget 2 --days 2 --steps 100 --save three.json")
    for cars, noted in [(2, True), (3, False)]:
        monkeypatch.setattr(sys, "argv", ["sring", "simulate", "three.json", f"--cars={cars}"])
        with pytest.raises(SystemExit):
            main()
        assert ("other settings for cars" in capsys.readouterr().err) == noted


def test_tune_then_compare(command):
    ring = "--p 0.5,0.1,0.1,0.1 --sites 4 --days 5"
    tuned = command(
        f"tune {ring} --hidden 2 --method random --budget 9 --tuning-days 2 --save mlp.json --json"
    )
    ranking = command(f"compare {ring} mlp.json optimal --json")["policies"]
    row = next(row for row in ranking if row["policy"] == "mlp.json")
    assert (row["cost"], row["exact"]) == pytest.approx((tuned["other_days"], tuned["exact"]))
    assert "do not fit a ring of 6 sites" in command("simulate mlp.json", status=2)
    assert "optimal" in command("compare --days 3")
    assert "Gap to the optimum" in command("tune --budget 5 --method random")


def test_a_study_over_patterns_is_exported_and_carried_over(command, tmp_path):
    study = "--traffic up-peak,lunch --traffic steady --p 0.05 --steps 900 --days 3"
    tuned = command(
        f"tune {study} --cost p90 --window 2 --budget 2 --tuning-days 1 --save =w.json --json"
    )
    command(f"compare =w.json balance {study} --cost p90 --csv table.csv --daily daily.csv")
    table, daily = pd.read_csv("table.csv", index_col=[0, 1]), pd.read_csv("daily.csv")
    assert table.cost["all", "'=w.json"] == pytest.approx(tuned["other_days"])
    assert daily["'=w.json"].mean() == pytest.approx(tuned["other_days"])

    summary = command(f"waits =w.json {study} --floors 9 --csv waits.csv --plot w.svg --json")
    lunch = sring.Ring.from_floors(9, p=sring.lunch(9, base=0.05), steps=900)
    expected = lunch.waits([tuned["weights"]], days=3).wait
    assert pd.read_csv("waits.csv").query("traffic == 'lunch'").wait.tolist() == expected.tolist()
    assert summary["waits"][1]["mean"] == pytest.approx(expected.mean())
    assert "up-peak" in (tmp_path / "w.svg").read_text()


@pytest.mark.parametrize(
    "text",
    ["0110\n10\n", '\ufeffDay 1;\r\nArrival;note\r\n\r\n0,0;\r\n"1";\r\n1;\r\n0;\r\n1;\r\n0;'],
)
def test_recorded_arrivals(command, tmp_path, text):
    (tmp_path / "day.csv").write_bytes(text.encode())
    expected = sring.Ring.from_arrivals(customers="0011", arrivals="011010").cost("greedy")
    assert command("simulate --arrivals day.csv --customers 0011 --json")["cost"] == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate --cars 6", "cars"),
        ("simulate 1,2,3", "12 weights"),
        ("simulate gredy", "no policy or file"),
        ("simulate --arrivals two.csv", "line 3"),
        ("simulate --arrivals one.csv", "line 4"),
        ("simulate --arrivals first.csv", "line 3"),
        ("compare --floors 6 --sites 6", "6 floors are 10 sites"),
        ("tune --save missing/policy.json", "folder"),
        ("simulate --traffic lunch,up-peak", "one traffic pattern"),
        ("tune --traffic lunch,brunch", "brunch"),
        ("compare --cost p0", "percentile"),
    ],
)
def test_bad_input_ends_with_a_message(command, tmp_path, line, message):
    (tmp_path / "two.csv").write_text("step,arrival\n0,1\n1,\n2,0\n")
    (tmp_path / "first.csv").write_text("Monday\narrival\n\n0\n1\n")
    (tmp_path / "one.csv").write_text("arrival\n1\n0\n\n1\n")
    assert message in command(line, status=2)


def test_python_and_the_commands_read_each_others_policies(command, tmp_path):
    ring = sring.Ring.from_floors(5, steps=200)
    tuned = ring.tune(budget=4, days=2, tuning_days=1, method="random")
    tuned.save("mine.json")
    found = command("simulate mine.json --floors 5 --steps 200 --json")
    assert found["cost"] == ring.cost(tuned.policy) == ring.cost(tmp_path / "mine.json")
    assert "mine.json" in ring.compare(["mine.json", "greedy"], days=2).index
    assert "tuned on 5 floors" in command("simulate mine.json", status=2)
