"""Files of earlier versions predict what they did, and damage to any file is noticed on loading."""

import contextlib
import itertools
import json

import pytest

import statlr
from tests.reference.version_1 import MODELS, TERMS, frame
from tests.support import REFERENCE, close, same_fit

RELEASED = json.loads((REFERENCE / "version-1.json").read_text())
VERSION_2 = json.loads((REFERENCE / "version-2.json").read_text())
KINDS = range(len(TERMS), len(MODELS))
STRIDE = 7
pytestmark = pytest.mark.filterwarnings("ignore::statlr.StatlrWarning")


@pytest.fixture
def load(tmp_path):
    def from_document(document, indent=None):
        text = (
            document
            if isinstance(document, bytes)
            else json.dumps(document, indent=indent).encode()
        )
        (tmp_path / "model.json").write_bytes(text)
        return statlr.load(tmp_path / "model.json")

    return from_document


@pytest.mark.parametrize(
    "record", RELEASED + VERSION_2, ids=lambda record: record["file"]["formula"]["text"][:40]
)
def test_an_earlier_model_predicts_what_it_did_and_again_when_saved(record, load, tmp_path):
    loaded = load(record["file"])
    again = statlr.load(loaded.save(tmp_path / "again.json"))
    for fit in (loaded, again):
        close(fit.predict(frame()[:60]), record["predicted"], 1e-10)
        close(fit.coef, record["coef"], 1e-10)
    assert str(again.summary()) == str(loaded.summary())


def test_refitting_a_version_1_model_gives_its_formula_todays_meaning(load):
    same_fit(load(RELEASED[0]["file"]).update(data=frame()), statlr.logit(MODELS[0][1], frame()))


def test_walds_p_values_are_not_shown_beside_the_profile_limits_of_version_1(load):
    separated = next(saved for saved in RELEASED if saved["file"]["estimate"]["separation"])
    assert load(separated["file"]).tidy().p_value.isna().all()


@pytest.mark.parametrize(
    ("formula", "keywords"),
    [
        ("I(s / n) ~ x + g", {"fractional": True}),
        ("I(s / n) ~ x + g", {"trials": "n"}),
        ("s ~ 0 + h + I(1 - h) + x", {"trials": "n"}),
    ],
)
def test_shares_and_counts_come_back_whole(study, tmp_path, formula, keywords):
    fit = statlr.logit(formula, study, **keywords)
    loaded = statlr.load(fit.save(tmp_path / "model.json"))
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.odds_ratios().equals(fit.odds_ratios())
    if "trials" in keywords:
        ends = study[(study.s == 0) | (study.s == study.n)]
        assert loaded.evaluate(ends).brier == fit.evaluate(ends).brier


def damages(value, path=()):
    """Yield each field's path, a kind of damage and the field's damaged parent, as it stands."""
    keys = list(value) if isinstance(value, dict) else range(len(value))
    if isinstance(value, list) and not any(isinstance(entry, dict) for entry in value[:1]):
        keys = sorted({*keys[:1], *keys[-1:]})
    for key in keys:
        old, before = value[key], value.copy()
        changes = {"null": None, "retyped": 7 if isinstance(old, str) else "7", "wrapped": [old]}
        if isinstance(old, list) and old:
            changes |= {"emptied": [], "longer": [*old, old[-1]]}
        for kind, new in changes.items():
            if new != old:
                value[key] = new
                yield (*path, key), kind
        del value[key]
        yield (*path, key), "deleted"
        value.clear()
        (value.update if isinstance(value, dict) else value.extend)(before)
        if isinstance(old, dict | list):
            yield from damages(old, (*path, key))


def unnoticed(document, load, start):
    """Return the damages that load. Each model takes its own share of them, to be quick."""
    found = []
    for path, kind in itertools.islice(damages(document), start % STRIDE, None, STRIDE):
        with contextlib.suppress(statlr.DataError):
            found.append((path, kind, load(document)))
    return found


@pytest.mark.parametrize("number", KINDS)
def test_any_damage_to_a_field_is_refused(number, load, tmp_path):
    model, formula, keywords = MODELS[number]
    fit = getattr(statlr, model)(formula, frame(), **keywords)
    document = json.loads(fit.save(tmp_path / "whole.json").read_text())
    assert unnoticed(document, load, number) == []
    assert str(load(document, indent=2).summary()) == str(fit.summary())


def test_any_edited_digit_is_refused(birth_fit, load, tmp_path):
    text = birth_fit.save(tmp_path / "whole.json").read_bytes()
    places = [at for at, character in enumerate(text) if chr(character).isdigit()]
    for at in places[::7]:
        edited = text[:at] + str((int(chr(text[at])) + 5) % 10).encode() + text[at + 1 :]
        with contextlib.suppress(ValueError):
            if json.loads(edited) == json.loads(text):
                continue  # A seventeenth digit can stand for the same double.
        with pytest.raises(statlr.DataError, match="damaged|Upgrade"):
            load(edited)


@pytest.mark.parametrize("number", [0, 7, 9, *KINDS])
def test_damage_to_version_1_is_refused_unless_the_file_is_another_valid_model(number, load):
    found = unnoticed(json.loads(json.dumps(RELEASED[number]["file"])), load, number)
    # Version 1 says these things once only, so nothing can contradict them.
    said_once = {
        "labels",
        "levels",
        "replaced",
        "settings",
        "offset",
        "freq_weights",
        "prob_weights",
    }
    said_once |= {"missing", "excluded"}
    for path, _, fit in found:
        if not said_once.intersection(path):
            close(fit.predict(frame()[:60]), RELEASED[number]["predicted"], 1e-10)


def test_a_version_1_polynomial_that_lost_its_norms_is_refused(load):
    document = json.loads(json.dumps(RELEASED[KINDS[0]]["file"]))
    (learned,) = document["design"]["factors"][0]["expression"]["learned"].values()
    learned["state"]["norms"] = None
    with pytest.raises(statlr.DataError, match="parts of a polynomial"):
        load(document)


def test_the_highest_level_of_an_ordered_factor_is_stored(tmp_path):
    fit, lower = statlr.logit("y ~ I(r == max(r))", frame()), frame().query("r < 'top'")
    close(statlr.load(fit.save(tmp_path / "m.json")).predict(lower), fit.predict()[lower.index])
