import json

import numpy as np
import pandas as pd
import pytest

import statlr
from statlr.io.storage import encoding
from tests.support import close, separated


@pytest.fixture(scope="module")
def visits():
    rng = np.random.default_rng(3)
    person, x = np.repeat(np.arange(24), 15), rng.normal(size=360)
    intercepts, slopes = rng.normal(size=(2, 24))
    latent = x + 1.5 * intercepts[person] + slopes[person] * x + rng.logistic(size=360)
    return pd.DataFrame(
        {
            "y": (latent > 0).astype(int),
            "grade": np.digitize(latent, [-1, 1]),
            "x": x,
            "arm": rng.choice(["a", "b"], 360),
            "person": pd.Categorical([f"secret{at}" for at in person]),
            "site": 987654321000 + person // 3,
            "ward": [f"secret ward {at % 3}" for at in person],
        }
    )


@pytest.fixture(scope="module")
def fit(visits):
    return statlr.logit("y ~ x + (1 | C(person))", visits)


@pytest.mark.parametrize(
    ("model", "formula", "keywords"),
    [
        (statlr.logit, "y ~ x + I(2 * x) + (1 | person)", {"link": "probit"}),
        (statlr.logit, "y ~ x + (center(x) | person)", {"quadrature": 1}),
        (statlr.logit, "y ~ x + (arm || person)", {"quadrature": 1}),
        (statlr.ologit, "grade ~ x + (1 | site/ward)", {"quadrature": 1}),
        (statlr.mnlogit, "grade ~ x + (1 | site)", {"quadrature": 1}),
    ],
)
def test_a_model_comes_back_with_its_groups_only_if_asked(
    visits, tmp_path, model, formula, keywords
):
    fit = model(formula, visits, **keywords)
    for with_groups in (False, True):
        path = fit.save(tmp_path / "model.json", random_effects=with_groups)
        assert (b"secret" in path.read_bytes() or b"987654321" in path.read_bytes()) == with_groups
        loaded = statlr.load(path)
        assert str(loaded.summary()) == str(fit.summary())
        pd.testing.assert_frame_equal(loaded.variance_components(), fit.variance_components())
        for random in ("average", "zero"):
            expected = fit.predict(visits.head(), random=random)
            close(loaded.predict(visits[["x", "arm"]].head(), random=random), expected, 1e-12)
        again = loaded.save(tmp_path / "again.json", random_effects=with_groups)
        assert again.read_bytes() == path.read_bytes()
    close(loaded.predict(visits), fit.predict(), 1e-12)
    pd.testing.assert_frame_equal(loaded.random_effects(), fit.random_effects())


def test_without_the_groups_what_needs_them_is_refused(fit, visits, tmp_path):
    loaded = statlr.load(fit.save(tmp_path / "model.json"))
    with pytest.raises(statlr.StatlrError, match=r"random=.average.*zero"):
        loaded.predict(visits)
    with pytest.raises(statlr.StatlrError, match="random_effects=True"):
        loaded.random_effects()
    with pytest.raises(statlr.StatlrError, match="random_effects=True"):
        loaded.save(tmp_path / "more.json", random_effects=True)
    assert not (tmp_path / "more.json").exists()


def test_a_loaded_model_keeps_its_other_tables_and_refits(fit, visits, tmp_path):
    loaded = statlr.load(fit.save(tmp_path / "model.json"))
    pd.testing.assert_frame_equal(loaded.icc(), fit.icc())
    wald = {"level": 0.9, "method": "wald"}
    pd.testing.assert_frame_equal(
        loaded.variance_components(**wald), fit.variance_components(**wald)
    )
    with pytest.raises(statlr.StatlrError, match="needs the fitted rows"):
        loaded.variance_components(level=0.9, method="profile")
    close(loaded.update(data=visits).coef, fit.coef)


def test_a_separated_model_comes_back(visits, tmp_path):
    data = visits.assign(rare=(visits.y == 1) & (visits.index % 9 == 0))
    fit = separated(statlr.logit, "y ~ x + rare + (1 | person)", data, quadrature=1)
    loaded = statlr.load(fit.save(tmp_path / "model.json", random_effects=True))
    assert str(loaded.summary()) == str(fit.summary())
    close(loaded.predict(data), fit.predict(), 1e-12)
    # In the limit, the rows that are predicted perfectly say nothing of the variance.
    rest = statlr.logit("y ~ x + (1 | person)", data[~data.rare], quadrature=1)
    pd.testing.assert_frame_equal(
        loaded.variance_components(), rest.variance_components(), rtol=1e-4
    )


def test_a_fit_with_no_effects_has_none_to_store(birth_fit, tmp_path):
    with pytest.raises(statlr.StatlrError, match=r"random_effects=True .*random"):
        birth_fit.save(tmp_path / "model.json", random_effects=True)


@pytest.mark.parametrize("term", ["I(person == 'secret1'):x", "C(site)"])
def test_labels_do_not_slip_out_through_a_term(visits, tmp_path, term):
    group = "person" if "person" in term else "site"
    fit = statlr.logit(f"y ~ {term} + (0 + x | {group})", visits, quadrature=1)
    with pytest.raises(statlr.StatlrError, match=f"holds the labels of '{group}'"):
        fit.save(tmp_path / "model.json")


DAMAGE = {
    "sizes of its arrays": lambda random: random["modes"][0][0].pop(),
    "person and its groups": lambda random: random["groupings"][0]["labels"][0].pop(),
    "person and its effects": lambda random: random["groupings"][0]["blocks"].append([1]),
    "groups and their effects": lambda random: random.update(modes=None),
    "formula and the groupings": lambda random: random["groupings"].clear(),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_noticed_with_the_checksum_and_without(fit, tmp_path, cause):
    path = fit.save(tmp_path / "model.json", random_effects=True)
    document = json.loads(path.read_text())
    DAMAGE[cause](document["random"])
    path.write_text(json.dumps(document))
    with pytest.raises(statlr.DataError, match="checksum"):
        statlr.load(path)
    del document["checksum"]
    path.write_bytes(encoding.encode(document, lambda value: value))
    with pytest.raises(statlr.DataError, match=f"damaged: .*{cause}"):
        statlr.load(path)


@pytest.mark.parametrize("terms", ["(1 | person)", "(1 | site/ward)"])
def test_costly_profiles_are_stored_only_once_they_are_found(visits, tmp_path, monkeypatch, terms):
    monkeypatch.setattr("statlr.inference.variance_components._STORING_SECONDS", 0)
    fit = statlr.logit(f"y ~ x + {terms}", visits, quadrature=1)

    def check(components, icc):
        with monkeypatch.context() as patch:
            for refit in ("sd_limits", "ratio_limits", "deviance_without"):
                patch.setattr(type(fit._analysis.fitted.random_effects), refit, None)
            loaded = statlr.load(path := fit.save(tmp_path / "model.json"))
        for name, method in (("variance_components", components), ("icc", icc)):
            table = getattr(loaded, name)()
            assert table.attrs["method"] == method
            pd.testing.assert_frame_equal(table, getattr(fit, name)(method=method))
        assert loaded.save(tmp_path / "again.json").read_bytes() == path.read_bytes()

    check("wald", "wald")
    fit.variance_components()
    # The ICC of a lone variance follows from that variance's limits.
    check("profile", "profile" if terms == "(1 | person)" else "wald")
    fit.icc()
    check("profile", "profile")


def test_a_large_fit_is_saved_without_its_profiles(visits, tmp_path):
    many = pd.concat([visits.assign(copy=copy) for copy in range(60)], ignore_index=True)
    fit = statlr.logit("y ~ x + (x | copy:person)", many, quadrature=1)
    assert statlr.load(fit.save(tmp_path / "model.json")).icc().attrs["method"] == "wald"
