"""What summaries, tables, reports and plots say of random effects."""

import re

import docx
import numpy as np
import pandas as pd
import pytest

import statlr
from statlr.findings.report import report_findings
from statlr.report.full_report import write_report
from statlr.report.names import Names
from tests.report.reading import text_of
from tests.support import close, grouped_rows, mixed_fit, mixed_table

PUPILS = mixed_table("pupils")


def test_the_summary_counts_groups_and_names_the_method(monkeypatch):
    fit = statlr.logit("y ~ x + t + (1 + x | a) + (1 | h)", PUPILS)
    for refit in ("sd_limits", "correlation_limits", "deviance_without"):
        monkeypatch.setattr(type(fit._analysis.fitted.random_effects), refit, None)
    text = str(fit.summary())
    assert max(map(len, text.splitlines())) <= 80
    for words in (
        "Groups: 20 of a; 12 of h Method: Laplace's approximation",
        "within-group odds ratios",
        "Random effects by a SD Intercept 0.8247 SD x 0.4307 Corr. Intercept, x 0.4036",
        "Random effects by h SD Intercept 0.5014",
        "can understate the variances",
    ):
        assert words in " ".join(text.split())
    (only_note,) = mixed_fit("glmmTMB", "crossed_slope").notes
    assert only_note.startswith("With only 12 groups of h")
    assert (
        dict(mixed_fit("clmm", "logit_15").summary().above)["Method"]
        == "adaptive quadrature, 15 nodes"
    )


def test_a_summary_stands_without_its_null_model(monkeypatch):
    fit = statlr.logit("y ~ x + (1 | a)", PUPILS, quadrature=1)
    monkeypatch.setattr(type(fit._analysis.fitted.likelihood), "null", lambda _: (np.nan, 2))
    facts = dict(fit.summary().below)
    assert facts["Deviance"].endswith("the null model could not be fitted")
    assert facts["Test"].startswith(f"Wald {fit.tidy().statistic['x'] ** 2:.2f} on 1 df")
    assert "Pseudo-R2" not in facts


def test_a_table_shows_groups_and_sds_and_methods_that_differ():
    fits = statlr.logit("y ~ x + t", PUPILS), mixed_fit("glmmTMB", "nested")
    table = statlr.table(*fits, labels={"a": "school"})
    assert table.loc["SD of intercept, by school:b"].tolist() == ["", "0.87"]
    assert table.loc["Groups of school"].tolist() == ["", "20"]
    assert "Integration" not in table.index
    table = statlr.table(mixed_fit("glmmTMB", "counts"), mixed_fit("glmer", "counts_5"))
    assert table.loc["Integration"].tolist() == [
        "Laplace's approximation",
        "adaptive quadrature, 5 nodes",
    ]
    assert "cannot be compared" in table.attrs["note"]


def test_the_report_holds_the_variation_between_groups_and_names_none(tmp_path, monkeypatch):
    herds = mixed_table("cbpp").assign(herd=lambda rows: rows.herd.map("farmer-{}".format))
    fit = statlr.logit("incidence ~ period + (1 | herd)", herds, trials="size", quadrature=1)
    # Drawing is slow, and no other figure than the caterpillar plot could name a group.
    monkeypatch.setattr("statlr.findings.performance._MOST_CURVES", 0)
    monkeypatch.setattr("statlr.report.effects.MOST_PLOTTED", 0)
    findings = report_findings(fit._analysis, {}, str)
    assert findings.variation.ranked[0].labels is None
    for suffix in ("html", "md", "tex", "docx"):
        path = write_report(findings, tmp_path / f"report.{suffix}", None, Names({}, {}))
        text = (
            docx.Document(path).element.xml
            if suffix == "docx"
            else path.read_text(encoding="utf-8")
        )
        assert "farmer" not in text
        for words in (
            "Variation between groups",
            "herd (15 groups)",
            "0.64 (0.35 to 1.10)",
            "0.11 (0.04 to 0.27)",
            "1.85 (1.39 to 2.86)",
            "0.37 (0.20 to 0.67)",
            "estimates compare rows that have the same random effects",
            "Risks are averaged over the random effects",
            "resamples of whole groups",
            "The intercept varied at random between the 15 groups of herd",
        ):
            assert words in text


def test_crude_estimates_keep_the_random_effects_and_costly_profiles_are_left_out(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("statlr.findings.plan._SECTION_SECONDS", 0.1)
    text = text_of(mixed_fit("glmmTMB", "intercept"), tmp_path)
    crude = mixed_fit("glmmTMB", "without_t").odds_ratios().iloc[0]
    assert (
        f"x, per unit {crude.iloc[0]:.2f} ({crude.conf_low:.2f} to {crude.conf_high:.2f})" in text
    )
    assert "Wald's, because profiles would take long" in text
    assert "Influential rows. Not checked" in text


def test_a_caterpillar_plot_puts_each_label_beside_its_effect():
    fit = statlr.logit(
        "y ~ x + (1 + x | a)", PUPILS.assign(a=PUPILS.a.map("$x_{}^$".format)), quadrature=1
    )
    ax, table = (
        fit.plot.random_effects(term="x"),
        fit.random_effects().query("term == 'x'").sort_values("estimate"),
    )
    ax.figure.canvas.draw()
    assert [
        tick.get_text().replace("\\", "") for tick in ax.get_yticklabels()
    ] == table.level.tolist()
    close(ax.lines[0].get_xdata(), table.estimate)
    close(np.array(ax.collections[0].get_segments())[..., 0], table[["conf_low", "conf_high"]])
    assert not any(
        "x_" in tick.get_text() for tick in fit.plot.random_effects(named=False).get_yticklabels()
    )
    with pytest.raises(statlr.StatlrError, match=r"term='t' is not among .*Intercept"):
        fit.plot.random_effects(term="t")
    with pytest.raises(statlr.StatlrError, match="outcome= is for mnlogit"):
        fit.plot.random_effects(outcome=1)


def test_many_groups_are_thinned_by_rank_with_both_ends_kept():
    fit = mixed_fit("glmmTMB", "toenail")
    ax, effects = fit.plot.random_effects(), fit.random_effects().estimate
    drawn = pd.Series(ax.lines[0].get_xdata(), ax.lines[0].get_ydata())
    close(drawn, np.sort(effects)[drawn.index - 1])
    assert drawn.index[[0, -1]].tolist() == [1, 294]
    assert ax.get_ylabel() == "ID, by rank (150 of 294 shown)"


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("statlr.findings.performance._MOST_CURVES", 0)
    monkeypatch.setattr("statlr.report.effects.MOST_PLOTTED", 0)
    monkeypatch.setattr("statlr.findings.variation._MOST_PLOTS", 0)


def test_without_time_to_refit_a_report_keeps_what_takes_none(tmp_path, monkeypatch, undrawn):
    monkeypatch.setattr("statlr.findings.plan._SECTION_SECONDS", 0.01)
    fit = statlr.logit("y ~ x + t + (1 + x | a)", PUPILS, quadrature=1)
    monkeypatch.setattr("statlr.estimators.mixed.fit.maximise", None)
    text = text_of(fit, tmp_path)
    for words in (
        "Crude estimates are left out",
        "The optimism is left out: refits to resamples would take long",
        "Linearity. Not checked",
        f"Area under the ROC curve {fit.evaluate().auc:.3f}",
        "not corrected for optimism",
        "Adjusted risk differences",
        "is given for the median group",
    ):
        assert words in text


def test_averages_that_would_take_long_are_left_out(monkeypatch):
    monkeypatch.setattr("statlr.findings.plan._SECTION_SECONDS", 1e-4)
    fit = statlr.logit("y ~ x * t + (1 | a)", PUPILS, quadrature=1)
    findings = report_findings(fit._analysis, {}, str)
    assert findings.risks is findings.curves is findings.performance is None
    assert sum("averaging over the random effects" in line for line in findings.omissions) == 3


def test_the_report_says_which_groups_are_nested_and_which_crossed(tmp_path, monkeypatch, undrawn):
    monkeypatch.setattr("statlr.findings.plan._SECTION_SECONDS", 0.1)
    pupils = PUPILS.assign(room=PUPILS.groupby(["a", "b"]).ngroup())
    fit = statlr.logit("y ~ x + (1 | a) + (1 | room) + (1 | h)", pupils)
    text = text_of(fit, tmp_path)
    for words in (
        "The groups of room were nested in those of a.",
        "The groups of a were crossed with those of h.",
        "The optimism is left out: crossed groups",
        f"Brier score {fit.evaluate().brier:.3f}",
    ):
        assert words in text
    assert "median group" not in text


def test_nodes_that_differ_by_effect_are_stated_as_their_most():
    fit = statlr.logit("y ~ x + (x | g)", grouped_rows())
    assert re.search(r"quadrature, up to \d+ nodes for each effect", str(fit.summary()))
    assert "quadrature, 5 nodes for each effect" in str(fit.update(quadrature=5).summary())
