"""Writes version-1.json: models stored by statlr 0.2.0, each with what it predicted.

Run it from the project's root, with that release first on Python's path.
"""

import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import statlr

HERE = Path(__file__).parent
# Terms whose meaning has changed since, or whose code is now run otherwise.
TERMS = [
    "as.numeric(factor(g)) + as.numeric(b) + I(2 * n %% 5) + scale(x) + scale(z, 20, 5)",
    "I(cut(x, c(0, 45, 55, 99), labels=FALSE)) + cut(n, [3, 6, 9, 13], None, False) + cut(t, BREAKS, NO)",
    "C(cut(x, [0, 45, 55, 99], labels=False)) + I(cut(z, [0, 2, 4, 99], ['a', 'b', 'c']) > 'a')",
    "round(z, 1) + round(w, decimals=1) + floor(log(10^f, 10))",
    "I(is.na(xm) * 2 + (xm > 50) + 3 * (xm != 44.1)) + ifelse(xm > 45 & !is.na(xm), z, 0)",
    "ifelse(is.na(xm) | z > 3, ifelse(xm - 50, 'u', 'w'), 'v') + I(!(xm < 40) & (is.na(xm) | b))",
    "I(log(z - 2) > 0) + I(x * n %in% c(4, 5)) + I(n %in% c('4', 5)) + I(b && z > 3) + I(r >= 'mid')",
    "ifelse(x > median(x), center(z), 0)"
    " + ns(round(x), df=3, Boundary.knots=c(40, 60)) + I(x > max(z, 0)) + offset(round(t, 1))",
    "relevel(n, ref=4) + x %in% (g + h) + ifelse(b, r, 'none') + I(t * pi / T)",
    "te(cr(x, df=3), cc(z, df=2), constraints='center') + bs(t, df=4) + C(g, Helmert) + poly(w, 1)",
    "I(dose > 0.3) + cut(dose, c(0, 0.2, 1)) + cut(k, c(0, 1, 9))",
]
MODELS = [
    *(("logit", f"y ~ {terms}", {}) for terms in TERMS),
    ("logit", "cbind(s, n - s) ~ poly(x, 2) + g", {"vcov": "quasi", "link": "probit"}),
    ("logit", "s ~ xm + h + I(2 * h)", {"trials": "n", "offset": "t", "freq_weights": "f"}),
    ("logit", "y ~ year + I(year^2) + I(year^3)", {"prob_weights": "w", "cluster": "site"}),
    ("logit", "y ~ x + I(y * (n > 11))", {}),
    ("logit", "y ~ 0 + g + x", {"penalty": "firth"}),
    ("logit", "y ~ x + g", {"penalty": statlr.ElasticNet(0.01)}),
    ("logit", "y ~ x", {"method": statlr.GradientAscent(max_iter=2), "vcov": statlr.Bootstrap(5)}),
    ("mnlogit", "m ~ scale(x) + b", {"reference": "car", "vcov": "HC1"}),
    ("ologit", "o ~ x + h", {"nonproportional": ["h"]}),
    ("clogit", "y ~ x + g", {"strata": "wave"}),
]
BREAKS, NO, T = np.array([0, 1, 1.5, 2]), False, 4


def frame():
    d = pd.read_csv(HERE / "study.csv")
    grades = pd.Categorical.from_codes(d.o - 1, ["low", "mid", "high", "top"], ordered=True)
    return d.assign(
        b=d.h == 1,
        xm=d.x.mask(d.index % 7 == 0),
        r=grades,
        k=d.f.astype("category"),
        dose=np.float32(d.index % 4 + 1) / np.float32(10),
    )


def write(release, models, name):
    assert statlr.__version__ == release
    warnings.simplefilter("ignore")
    records = []
    with tempfile.TemporaryDirectory() as folder:
        for model, formula, keywords in models:
            path = getattr(statlr, model)(formula, frame(), **keywords).save(
                Path(folder) / "m.json"
            )
            loaded = statlr.load(path)
            predicted = np.asarray(loaded.predict(frame()[:60])).round(12).tolist()
            record = {"file": json.loads(path.read_text()), "predicted": predicted}
            records.append(json.dumps(record | {"coef": loaded.coef.to_numpy().tolist()}))
    (HERE / name).write_text("[\n" + ",\n".join(records) + "\n]\n")


if __name__ == "__main__":
    write("0.2.0", MODELS, "version-1.json")
