"""A random frame, model, formula and keywords for each seed."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import statlr

OUTCOMES = {"logit": 2, "mnlogit": 3, "ologit": 4, "clogit": 2}
# These span the same columns whatever the units and the origin of x, given an intercept.
OF_X = ["x", "g * x", "x * z", "center(x)", "poly(x, 2)", "bs(x, df=4)", "ns(x, df=3)"]
OTHERS = [
    *("z", "k", "g", "h", "b", "C(k)", "C(g, Sum)", "g:h", "g * h", "b:z", "g:z", "log(z)"),
    *("standardize(k)", "ns(z, df=2)", "year", "b * year", "year + I(year^2)", "I(z > 2)"),
    *("cut(k, c(-1, 0, 2, 3))", "offset(t / 2)", "0"),
]


def random_frame(rng, rows, outcomes):
    x = rng.normal(size=rows).round(rng.choice([0, 1, 6]))
    noise = rng.choice([0.1, 1, 3]) * rng.logistic(size=rows)
    return pd.DataFrame(
        {
            "y": np.digitize(x + noise, np.linspace(-0.7, 0.7, outcomes - 1)),
            "x": x,
            "z": rng.gamma(2, size=rows),
            "k": rng.integers(0, 4, rows),
            "g": rng.choice(["p", "q", "r"], rows, p=[0.6, 0.3, 0.1]),
            "h": rng.choice(["u", "v"], rows),
            "b": rng.random(rows) < 0.3,
            "w": rng.integers(0, 4, rows),
            "s": rng.integers(0, rows // 6 + 1, rows),
        }
    )


def quietly(name, *arguments, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", statlr.StatlrWarning)
        return getattr(statlr, name)(
            *arguments, **keywords, **({"strata": "s"} if name == "clogit" else {})
        )


@dataclass(frozen=True)
class Design:
    model: str
    outcome: str
    terms: tuple
    frame: pd.DataFrame
    keywords: dict
    # A tenth of the values of z are a million.
    is_wild: bool

    def __str__(self):
        wild = ", wild" * self.is_wild
        return f"{self.model}({self.formula!r}, {self.keywords}), {len(self.frame)} rows{wild}"

    @property
    def formula(self):
        return f"{self.outcome} ~ {' + '.join(self.terms)}"

    @property
    def is_shrunk(self):
        return self.keywords.get("penalty") not in (None, "firth")

    @property
    def has_intercept(self):
        return "0" not in self.terms or self.model in ("ologit", "clogit")

    def fit(self, data=None):
        data = self.frame if data is None else data
        return quietly(self.model, self.formula, data, **self.keywords)

    def changed(self, frame=None, terms=(), **keywords):
        return replace(
            self,
            frame=self.frame if frame is None else frame,
            terms=(*self.terms, *terms),
            keywords=self.keywords | keywords,
        )


def design_for(seed):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    model, rows = one_of(*OUTCOMES), one_of(20, 60, 60, 200, 200, 2500)
    frame = random_frame(rng, rows, OUTCOMES[model])
    trials = rng.integers(0, 7, rows)
    frame = frame.assign(
        # Multiples of a power of two survive a shift exactly, so any difference is the fit's own.
        x=(frame.x * 1024).round() / 1024,
        year=rng.integers(2015, 2021, rows),
        t=rng.normal(size=rows).round(2),
        n=trials,
        events=rng.binomial(trials, 0.2 + 0.2 * (frame.y > 0) + 0.2 * frame.b),
        share=np.clip(0.3 + 0.3 * frame.y + 0.3 * rng.normal(size=rows), 0, 1),
        sampling=1 + frame.s % 5 / 2,
        area=frame.s // 2,
    )
    damage = one_of(None, None, None, None, np.nan, 1e6)
    if damage is not None:
        frame.loc[rng.random(rows) < 0.1, "z"] = damage
    terms = (
        one_of("x", "z", "year"),
        *[one_of(*OF_X)] * one_of(0, 1),
        *map(str, rng.choice(OTHERS, rng.integers(4), replace=False)),
    )
    outcome, keywords = "y", {}
    if model == "logit":
        outcome, keywords = one_of(
            *[("y", {})] * 4,
            ("events", {"trials": "n"}),
            ("cbind(events, n - events)", {}),
            ("share", {"fractional": True}),
        )
    if model in ("logit", "ologit"):
        keywords |= one_of({}, {}, {"link": "probit"}, {"link": "cloglog"})
    if "link" in keywords:
        # A generator of its own leaves every other draw of a seed as it is.
        links = (keywords["link"], "cauchit" if keywords["link"] == "probit" else "loglog")
        keywords["link"] = links[np.random.default_rng([seed, 2]).integers(2)]
    if model == "ologit":
        keywords |= one_of({}, {}, {"nonproportional": [terms[0]]})
    keywords |= one_of({}, {}, {"freq_weights": "w"})
    keywords |= one_of({}, {}, {}, {"offset": "t"})
    can_be_firth = model in ("logit", "mnlogit") and not {"link", "fractional"} & set(keywords)
    keywords |= one_of(
        *[{}] * 5,
        *[{"penalty": "firth"}] * (2 * can_be_firth),
        {"penalty": one_of(statlr.Ridge(0.02), statlr.ElasticNet(0.02))},
        {"method": "irls"},
        {"cluster": "area"},
        {"prob_weights": "sampling"},
        {"vcov": "HC1" if model == "clogit" else one_of("HC1", "HC3", "quasi")},
    )
    return Design(model, outcome, terms, frame, keywords, damage == 1e6)
