"""Every store that a release wrote opens whole, and goes on asking.

Never rewrite the files in `released/`. Each CSV is the history as the release itself read it.
"""

import shutil
import sqlite3
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import ctrlopt as co
from ctrlopt.engine.event_log import Document
from ctrlopt.engine.store.codec import encode
from ctrlopt.engine.store.methods import describe_method, fingerprint
from ctrlopt.engine.store.migrations import FORMAT_1_CLASSES
from ctrlopt.methods.registry import REGISTERED, name_of, registered_class
from ctrlopt.surrogates.kriging import Kriging
from ctrlopt.surrogates.process import GaussianProcess

RELEASED = Path(__file__).with_name("released")
STORES = [table.with_suffix(".db") for table in sorted(RELEASED.glob("*/*.csv"))]
# The paper's set-ups were then these, and a study goes on with the settings that it began with.
RELEASED_KRIGING = GaussianProcess(Kriging(priors=False))
METHODS = {
    "auto": co.Auto(),
    "bo": co.BO(kernel="rbf", acquisition="ucb", beta=1),
    "bo_paper": co.BO.paper(lazy_refit=True),
    "nnsgo": co.NNSGO(hidden=8),
    "nnsgo_paper": co.NNSGO.paper(solver="lbfgs"),
    "spo": co.SPO(),
    "spo_forest": co.SPO(surrogate="forest"),
    "spo_paper": co.SPO(
        surrogate=RELEASED_KRIGING, acquisition="mean", warp=False, max_points=6000
    ),
}

every_store = pytest.mark.parametrize(
    "store", STORES, ids=lambda path: f"{path.parent.name}/{path.stem}"
)


def released_lines(store):
    return store.with_suffix(".csv").read_text(encoding="utf-8").splitlines()


def history_lines(study):
    return study.result().history.to_csv().splitlines()


@every_store
def test_it_opens_whole_and_reading_changes_nothing(store, tmp_path):
    copy = Path(shutil.copy(store, tmp_path))
    assert history_lines(co.Study.open(copy)) == released_lines(store)
    assert copy.read_bytes() == store.read_bytes()


@every_store
def test_it_goes_on_asking(store, tmp_path):
    copy = shutil.copy(store, tmp_path)
    before = len(released_lines(store)) - 1
    for count in range(2):  # The second opening reads what this release wrote.
        study = co.Study.open(copy, budget=100)
        trial = study.ask()
        assert trial.number == before + count
        assert study.space.holds(study.space.codes(trial.params)[np.newaxis]).all()
        study.tell(trial, 1e4)
    assert history_lines(co.Study.open(copy))[:-2] == released_lines(store)


def format_of(store):
    with closing(sqlite3.connect(store)) as file:
        return file.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture
def format_1(tmp_path):
    return Path(shutil.copy(RELEASED / "format-1" / "auto.db", tmp_path))


def test_calls_that_change_nothing_leave_a_file_of_format_1_as_it_is(format_1):
    before = format_1.read_bytes()
    study = co.Study.open(format_1, budget=1)
    with pytest.raises(co.StudyFinished):
        study.ask()
    with pytest.raises(TypeError, match="got set"):
        study.add_batch([(study.trial(0).params, 1.0), (study.trial(0).params, 1.0, {"a": {1}})])
    with study.running():
        assert study.add_data(study.result().history) == 0
    co.Study(study.space, store=format_1).notes()
    assert format_1.read_bytes() == before
    assert format_of(format_1) == 1


@pytest.mark.parametrize(
    "write",
    [
        lambda study: study.ask(),
        lambda study: study.undo(),
        lambda study: study.set_budget(99),
        lambda study: setattr(study, "document", "mine"),
    ],
    ids=["ask", "undo", "budget", "document"],
)
def test_the_first_write_stamps_format_2(format_1, write):
    write(co.Study.open(format_1, budget=100))
    assert format_of(format_1) == 2
    assert co.Study.open(format_1).method == co.Auto()


def test_a_built_in_method_gets_no_memo_of_format_1(format_1):
    ledger = co.Study.open(format_1)._ledger
    with ledger.transaction():
        assert ledger.log.load(Document.MEMO)["state"]
        assert ledger.memo == {}


def test_nor_does_a_method_that_derives_from_a_built_in_one():
    """`test_the_sample_continues` shows that any other method of a user's keeps its memo."""

    @dataclass(frozen=True)
    class Mine(co.Auto):
        pass

    format_1_fingerprint = zlib.crc32(b"".join(encode(describe_method(Mine()))))
    assert fingerprint(Mine()) != format_1_fingerprint


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
@pytest.mark.parametrize("name", METHODS)
def test_its_method_comes_back_with_every_setting(folder, name):
    study = co.Study.open(RELEASED / folder / f"{name}.db", readonly=True)
    assert study.method == METHODS[name]


def test_a_stored_batch_is_still_undone_as_one(tmp_path):
    study = co.Study.open(shutil.copy(RELEASED / "format-2" / "batch.db", tmp_path))
    assert study.budget == 12
    assert study.notes() == {1: {"log": "2.0.csv"}, 2: {"log": "4.0.csv"}}
    study.undo()
    assert study.result().history.query("state == 'done'").index.tolist() == [0]


@pytest.mark.parametrize("name", ["rig", "rig_typed", "rig_model"])
def test_a_rig_of_format_2_opens_as_a_rig(name, tmp_path):
    store = RELEASED / "format-2" / f"{name}.db"
    rig = co.Rig.open(shutil.copy(store, tmp_path))
    runs = len(released_lines(store)) - 1
    assert len(rig.runs()) == runs
    assert rig.ask().number == runs


def test_a_stored_rig_keeps_its_model(tmp_path):
    rig = co.Rig.open(shutil.copy(RELEASED / "format-2" / "rig_model.db", tmp_path))
    # The logs came from 0.6 exp(-15 s) / (150 s + 1).
    plant = rig.plant()
    assert plant.system.dcgain() == pytest.approx(0.6, rel=0.03)
    assert plant.delay == pytest.approx(15, abs=1)


def test_a_stored_front_comes_back_without_an_evaluation(tmp_path):
    store = shutil.copy(RELEASED / "format-2" / "pareto.db", tmp_path)
    space = {"gain": (0.5, 8), "lag": (0.05, 2)}

    def never_called(gain, lag):
        pytest.fail("A stored trial was evaluated again.")

    front = co.pareto(never_called, space, budget=10, seed=0, store=store).front
    assert len(front) > 2
    assert front["error"].to_numpy() == pytest.approx((1 + front["lag"]) / front["gain"])


def test_the_current_format_has_samples(tmp_path):
    co.Study([(0, 1)], store=tmp_path / "study.db")
    assert format_of(tmp_path / "study.db") in map(format_of, STORES)


@pytest.mark.parametrize("name", REGISTERED)
def test_each_registered_name_leads_to_its_class_and_back(name):
    assert name_of(registered_class(name)) == name


def test_each_class_of_format_1_is_still_registered():
    assert set(FORMAT_1_CLASSES.values()) <= set(REGISTERED)


def test_a_new_store_names_no_module_of_ours(tmp_path):
    co.Study([(0, 1)], method=co.SPO.paper(), store=tmp_path / "study.db")
    assert b"ctrlopt." not in (tmp_path / "study.db").read_bytes()
    assert co.Study.open(tmp_path / "study.db").method == co.SPO.paper()
