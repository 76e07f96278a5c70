import re

import docx
import matplotlib.style
import numpy as np
import pytest

import statlr
from benchmarks.workloads import Workload, simulate
from tests.report.reading import AWKWARD, text_of
from tests.support import close, separated

SUFFIXES = ("html", "docx", "md", "tex")


def test_the_birthwt_report_holds_the_right_numbers(births, birth_fit, tmp_path):
    text = text_of(birth_fit, tmp_path, units={"lwt": 10})
    crude = np.exp(statlr.logit("low ~ ht", births).confint(method="profile").loc["ht"])
    for words in (
        "59 of 189 (31.2%)",
        "age 23.2 (5.3) 23.7 (5.6) 22.3 (4.5)",
        "black 26 (13.8%) 15 (11.5%) 11 (18.6%)",
        f"3.37 ({crude.iloc[0]:.2f} to {crude.iloc[1]:.2f}) 6.41 (1.72 to 27.00)",
        "race 0.020 white reference reference",
        "lwt, per 10 0.87",
        "19.2 (5.2 to 33.3) 1.81",
        "ROC curve 0.734",
        "There are 8.4 for each slope",
        "profile likelihood",
        "statlr.logit('low ~ age + lwt + race + smoke + ht + ui', data)",
    ):
        assert words in text
    assert "left out" not in text


def test_crude_estimates_use_the_adjusted_models_rows(births, tmp_path):
    births.loc[:59, "age"] = np.nan
    text = text_of(statlr.logit("low ~ smoke + age", births), tmp_path)
    assert "60 dropped: 60 missing age" in text
    assert f"1 {statlr.logit('low ~ smoke', births[60:]).odds_ratios().iloc[0, 0]:.2f} (" in text


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_labels_stay_text_and_a_rerun_is_the_same(births, tmp_path, suffix):
    fit = statlr.logit("low ~ age * smoke + lwt + race", births.rename(index="patient-{}".format))
    path = fit.report(tmp_path / f"my report.{suffix}", labels=AWKWARD)
    first = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    fit.report(path, labels=AWKWARD)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == first
    if suffix == "docx":
        cells = {
            cell.text for table in docx.Document(path).tables for cell in table.column_cells(0)
        }
        assert set(AWKWARD.values()) <= cells
        return
    text = path.read_text(encoding="utf-8")
    escaped = {
        "html": ["&lt;b&gt;", "a_b &amp; 5%"],
        "md": [r"\<b\>", r"a\_b \& 5%", r"x\|y"],
        "tex": [
            r"\textless{}b\textgreater{}",
            r"a\_b \& 5\%",
            r"x\textbar{}y",
            r"\$\textbackslash{}frac",
        ],
    }
    assert all(code in text for code in escaped[suffix])
    assert "<b>" not in text.partition("```")[0]
    assert "patient-" not in text
    assert not re.search(r"https?://", text)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"cluster": "site"}, "standard errors are robust (HC0), clustered by site"),
        ({"penalty": "firth"}, "penalised profile likelihood"),
        ({"penalty": statlr.Lasso(0.01)}, "Shrunk estimates have no intervals"),
        ({"link": "probit"}, "coefficients on the probit scale"),
        ({"prob_weights": "w", "offset": "t"}, "sampling weights in w. t entered as an offset"),
    ],
)
def test_the_methods_are_true_of_the_fit(study, tmp_path, keywords, words):
    text = text_of(statlr.logit("y ~ x + cut(z, [0, 2, 4, 99])", study, **keywords), tmp_path)
    assert words in text
    assert "left out" not in text


def test_separation_and_proportional_odds_are_told_in_words(endometrial, study, tmp_path):
    text = text_of(separated(statlr.logit, "HG ~ NV + EH", endometrial), tmp_path)
    assert "rule an outcome out in 13 of 79 rows" in text
    assert "to ∞)" in text
    assert "Brant's test finds no evidence" in text_of(statlr.ologit("o ~ x + g", study), tmp_path)


def test_a_large_report_says_what_it_sampled_or_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr("statlr.findings.checks._LINEARITY_WORK", 1e6)
    formula, data = simulate(Workload(50_000, 1, (30,)))
    text = text_of(statlr.logit(formula, data), tmp_path)
    assert "30 levels of g0 are adjusted for" in text
    assert re.search(r"tested on a sample of 32,2\d\d rows", text)


def test_risks_and_effect_plots_are_averaged_over_every_row(tmp_path):
    rng = np.random.default_rng(0)
    data = statlr.datasets.simulate(110_000).assign(w=np.exp(rng.normal(0, 3, 110_000)))
    fit = statlr.logit("y ~ x1 + x2", data, prob_weights="w")
    shown = re.search(
        r"ratio \(95% CI\) x1, per unit (\S+) \((\S+) to (\S+)\)", text_of(fit, tmp_path)
    )
    expected = fit.marginal_effects({"x1": 1})[["estimate", "conf_low", "conf_high"]].iloc[0]
    close([float(number.replace("−", "-")) for number in shown.groups()], 100 * expected, 0, 0.05)
    x, y = fit.plot.effects("x1").lines[0].get_data()
    close(y[:2], fit.margins(at={"x1": x[:2]}).estimate)


def test_the_callers_style_neither_changes_a_report_nor_is_changed(birth_fit, tmp_path):
    plain = birth_fit.report(tmp_path / "report.html").read_bytes()
    with matplotlib.style.context(["dark_background", {"text.usetex": True, "font.size": 30}]):
        before = dict(matplotlib.rcParams.copy())
        assert birth_fit.report(tmp_path / "report.html").read_bytes() == plain
        assert dict(matplotlib.rcParams.copy()) == before


def test_a_failure_leaves_the_earlier_report(birth_fit, tmp_path, monkeypatch):
    (path := tmp_path / "report.docx").write_text("earlier")
    monkeypatch.setattr("statlr.report.formats.word.encoded", None)
    with pytest.raises(TypeError):
        birth_fit.report(path)
    assert path.read_text() == "earlier"
    with pytest.raises(statlr.StatlrError, match="Did you mean 'age'"):
        birth_fit.report(path, labels={"agee": "Age"})


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_models_side_by_side(birth_fit, tmp_path, suffix):
    path = tmp_path / f"models.{suffix}"
    table = statlr.table(
        birth_fit.update(". ~ smoke"), birth_fit, names=["A", "B"], labels={"ht": "BP"}, path=path
    )
    assert list(table.loc["BP"]) == ["", "6.41 (1.66 to 24.72)"]
    assert table.loc["AIC", "B"] == "219.9"
    written = (
        docx.Document(path).element.xml if suffix == "docx" else path.read_text(encoding="utf-8")
    )
    assert "6.41 (1.66 to 24.72)" in written


def test_sampling_weights_change_shares_but_not_counts(births, tmp_path):
    births["w"] = np.where(births.low, 1.0, 500.0)
    text = text_of(statlr.logit("low ~ age + smoke", births, prob_weights="w"), tmp_path)
    for words in ("59 of 189 (weighted, 0.1%)", "(n = 59)", "22.3 (4.5)", "30 (50.8%)", "29.5 for"):
        assert words in text


def test_a_refit_on_fewer_rows_than_its_formula_needs_says_so(births, tmp_path):
    fit = statlr.logit("low ~ smoke + lwt", births.assign(lwt=births.lwt.mask(births.age > 28)))
    assert "earlier" not in text_of(fit, tmp_path)
    text = text_of(fit.update(". ~ . - lwt"), tmp_path)
    assert "only the rows of an earlier fit" in text
    assert "statlr.logit('low ~ smoke', earlier_rows)" in text


def test_no_test_or_interval_is_claimed_where_there_is_none(births, tmp_path):
    assert "race white reference" in text_of(
        statlr.logit("low ~ 0 + race + smoke", births), tmp_path
    )
    shrunk = statlr.logit("low ~ age + smoke", births, penalty=statlr.Ridge(0.1))
    assert "95% CI" not in text_of(shrunk, tmp_path)
