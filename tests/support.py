"""What several test files share."""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import statlr

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "tests" / "reference"
BIRTH_FORMULA = "low ~ age + lwt + race + smoke + ht + ui"


@functools.cache
def from_r(name):
    """Return the values that `reference/<name>.R` wrote."""
    return json.loads((REFERENCE / f"{name}.json").read_text())


@functools.cache
def mixed_table(name):
    return pd.DataFrame(from_r("mixed")["tables"][name])


@functools.cache
def mixed_fit(source, name):
    """Fit one of the models with random effects that `reference/mixed.R` describes."""
    case = from_r("mixed")[source][name]
    model, data = getattr(statlr, case["model"]), mixed_table(case["table"])
    return model(case["formula"], data, **case.get("keywords", {}))


def alike_groups():
    """Twelve groups with the same rows, so that nothing varies between them."""
    rows = pd.DataFrame({"x": [-1] * 4 + [1] * 4, "y": [0, 0, 0, 1, 0, 1, 1, 1]})
    return pd.concat([rows.assign(g=group) for group in range(12)], ignore_index=True)


def close(actual, expected, tolerance=1e-8, absolute=None):
    """Assert agreement to a relative tolerance; near zero, to a hundredth of it."""
    actual, expected = (np.asarray(values, dtype=float) for values in (actual, expected))
    assert actual.shape == expected.shape or expected.ndim == 0
    absolute = tolerance / 100 if absolute is None else absolute
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=absolute)


def same_fit(actual, expected, tolerance=1e-8):
    close(actual.coef, expected.coef, tolerance)
    close(actual.se, expected.se, tolerance)
    close(actual.loglik, expected.loglik, tolerance)


def separated(model, *arguments, **keywords):
    """Fit a model that must give exactly one warning, of separation."""
    with pytest.warns(statlr.StatlrWarning, match="Separation") as caught:
        fit = model(*arguments, **keywords)
    assert len(caught) == 1
    return fit


def repeated(frame, weights):
    return frame.loc[frame.index.repeat(frame[weights])].reset_index(drop=True)


# Each model with an outcome of the study table that suits it.
_MODELS = [
    pytest.param(statlr.logit, "y", id="logit"),
    pytest.param(statlr.mnlogit, "m", id="mnlogit"),
    pytest.param(statlr.ologit, "o", id="ologit"),
    pytest.param(functools.partial(statlr.clogit, strata="wave"), "y", id="clogit"),
]
every_model = pytest.mark.parametrize(("model", "outcome"), _MODELS)
every_unconditional_model = pytest.mark.parametrize(("model", "outcome"), _MODELS[:-1])


def grouped_rows(seed=0, groups=24, rows=480, sd=1.0):
    """Every kind of outcome, in classes `c` within groups `g` within regions, crossed with `h`."""
    rng = np.random.default_rng(seed)
    g, c, h = (rng.integers(count, size=rows) for count in (groups, 3, 8))
    x, z = rng.normal(size=(2, rows))
    intercepts, slopes, *classes = rng.normal(size=(5, groups))
    shift = intercepts[g] + 0.7 * (slopes[g] * x + np.array(classes)[c, g] + rng.normal(size=8)[h])
    eta, trials = 0.6 * x - 0.3 + sd * shift, rng.integers(1, 6, size=rows)
    latent = eta + rng.logistic(size=rows)
    utilities = np.c_[0 * eta, eta, sd * slopes[g] + z] + rng.gumbel(size=(rows, 3))
    return pd.DataFrame(
        {
            "g": g,
            "c": c,
            "h": h,
            "region": g % 5,
            "x": x,
            "z": z,
            "trials": trials,
            "w": rng.integers(1, 4, size=rows),
            "y": (latent > 0).astype(int),
            "grade": np.digitize(latent, [-1, 0, 1.5]),
            "choice": utilities.argmax(axis=1),
            "events": rng.binomial(trials, 1 / (1 + np.exp(-eta))),
        }
    )
