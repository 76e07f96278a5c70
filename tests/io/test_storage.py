import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import statlr
from tests.support import REFERENCE, close, every_model, separated

TERMS = (
    "ns(x, df=3) + bs(z, df=4) + poly(t, 2) + C(g, Sum) * np.log(w) + I(n > mean(n)) + I(2 * h) + h"
)
FIXTURE = REFERENCE / "model-v1.json"


def test_a_fresh_process_gives_the_same_summary_and_predictions(study, tmp_path):
    fit = statlr.logit(f"y ~ {TERMS}", study, cluster="site", offset="t")
    fit.save(tmp_path / "model.json")
    program = (
        "import sys, pandas, statlr; fit = statlr.load(sys.argv[1]); print(fit.summary());"
        "print(fit.predict(pandas.read_csv(sys.argv[2])).tolist())"
    )
    arguments = [sys.executable, "-c", program, tmp_path / "model.json", REFERENCE / "study.csv"]
    assert (
        subprocess.check_output(arguments, text=True)
        == f"{fit.summary()}\n{fit.predict(study).tolist()}\n"
    )


@every_model
@pytest.mark.parametrize(
    "keywords",
    [{}, {"vcov": "HC1"}, {"penalty": statlr.Lasso(0.01)}, {"method": statlr.SGD(seed=2)}],
)
def test_every_model_comes_back_whole(study, tmp_path, model, outcome, keywords):
    fit = model(f"{outcome} ~ {TERMS}", study, **keywords)
    loaded = statlr.load(fit.save(tmp_path / "model.json"))
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.history.equals(fit.history)
    close(loaded.predict(study), fit.predict(), 1e-12)
    assert (
        loaded.save(tmp_path / "again.json").read_bytes() == (tmp_path / "model.json").read_bytes()
    )


def test_separated_firth_and_selected_fits_keep_their_summaries(endometrial, tmp_path):
    limit = separated(statlr.logit, "HG ~ NV + PI + EH", endometrial)
    for fit in (limit, limit.update(penalty="firth"), statlr.step(limit.update(". ~ . - NV"))):
        loaded = statlr.load(fit.save(tmp_path / "model.json"))
        assert str(loaded.summary()) == str(fit.summary())
        assert loaded.evaluate(endometrial).auc == fit.evaluate().auc


def test_the_version_1_file_still_opens(study):
    loaded, fit = statlr.load(FIXTURE), statlr.mnlogit(f"m ~ {TERMS}", study, cluster="site")
    close(loaded.tidy(), fit.tidy(), 1e-7)
    close(loaded.predict(study), fit.predict(), 1e-7)


def test_the_file_holds_no_rows_and_methods_that_need_them_say_so(tmp_path):
    sizes = [
        statlr.logit("y ~ x1 + x2", statlr.datasets.simulate(rows))
        .save(tmp_path / "m.json")
        .stat()
        .st_size
        for rows in (100, 5000)
    ]
    assert sizes[1] < 1.2 * sizes[0]
    loaded = statlr.load(tmp_path / "m.json")
    for method in (
        "predict",
        "anova",
        "residuals",
        "marginal_effects",
        "validate",
        "evaluate",
        "update",
    ):
        with pytest.raises(statlr.StatlrError, match="needs the fitted rows"):
            getattr(loaded, method)()


def test_the_callers_function_is_passed_in_and_constants_are_kept(study, tmp_path):
    def dose(values, unit):
        return values / unit

    unit, breaks = 10, np.array([0, 3, np.inf])  # noqa: F841
    fit = statlr.logit("y ~ dose(x, unit) + cut(z, breaks)", study)
    path = fit.save(tmp_path / "model.json")
    with pytest.raises(statlr.StatlrError, match="functions={'dose'"):
        statlr.load(path)
    close(statlr.load(path, functions={"dose": dose}).predict(study), fit.predict())


def test_what_could_not_be_loaded_is_not_saved(study, tmp_path):
    with pytest.raises(statlr.StatlrError, match="x.clip"):
        statlr.logit("y ~ x.clip(40, 60)", study).save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "code",
    [
        "open('ran', 'w')",
        "__import__('pathlib').Path('ran').touch()",
        "np.save('ran', w)",
        "w.to_csv('ran')",
        "I(w).__class__",
        "[open('ran', 'w') for _ in w]",
        "(lambda: w)()",
    ],
)
def test_loading_runs_no_code_from_the_file(tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    document = json.loads(FIXTURE.read_text())
    stored = next(f for f in document["design"]["factors"] if f["expression"]["columns"] == ["w"])
    for piece in (piece for term in document["formula"]["terms"] for piece in term):
        piece[1] = code if piece[1] == stored["expression"]["piece"][1] else piece[1]
    stored["expression"]["piece"][1] = code
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(statlr.StatlrError, match="may not evaluate"):
        statlr.load("model.json")
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:900], "cut off"),
        (lambda text: b"", "not a statlr model"),
        (lambda text: b'{"weights": [1]}', "not a statlr model"),
        (lambda text: pickle.dumps({}), "not a statlr model"),
        (lambda text: text.replace(b'"version":1', b'"version":4'), "Upgrade statlr"),
        (lambda text: text.replace(b'"centre":[', b'"centre":[1,'), "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_error(tmp_path, change, message):
    (tmp_path / "model.json").write_bytes(change(FIXTURE.read_bytes()))
    with pytest.raises(statlr.DataError, match=message):
        statlr.load(tmp_path / "model.json")


def test_a_failed_write_leaves_the_earlier_file(birth_fit, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model.json").write_text("earlier")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space left.*model.json"):
        birth_fit.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
