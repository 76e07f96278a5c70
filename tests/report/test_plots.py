import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure

import statlr
from tests.support import close, separated


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def test_forest_draws_the_odds_ratios(birth_fit, ax):
    assert birth_fit.plot.forest(labels={"ht": r"$\bad$"}, ax=ax) is ax
    ax.figure.draw_without_rendering()
    table = birth_fit.odds_ratios()
    close(ax.lines[0].get_xdata(), table.odds_ratio)
    close(np.array(ax.collections[0].get_segments())[:, :, 0], table[["conf_low", "conf_high"]])


def test_forty_long_names_do_not_overlap():
    data = statlr.datasets.simulate(800, np.zeros(41))
    data.columns = [*(f"a rather long name for laboratory measurement {j}" for j in range(40)), "y"]
    ax = statlr.logit("y ~ .", data).plot.forest()
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 40
    assert all(upper.y0 > lower.y1 and upper.x0 >= 0 for upper, lower in itertools.pairwise(boxes))


def test_infinite_estimates_get_an_arrow_and_a_one_sided_profile(endometrial, ax):
    fit = separated(statlr.logit, "HG ~ NV + EH", endometrial)
    assert [
        len(line.get_xdata()) for line in fit.plot.forest(ax=ax).lines if line.get_marker() == ">"
    ] == [1]
    assert (np.diff(fit.plot.profile("NV").lines[0].get_ydata()) < 0).all()


def test_effects_draw_the_margins(study, ax):
    fit = statlr.logit("y ~ ns(x, df=3) * h", study)
    x, y = fit.plot.effects("x", by="h", ax=ax).lines[1].get_data()
    close(y, fit.margins(at={"x": x, "h": 1}).estimate)


def test_curves_draw_the_evaluation(birth_fit):
    x, y = birth_fit.plot.roc().lines[0].get_data()
    close(np.trapezoid(y, x), birth_fit.evaluate().auc)
    counts = [int(text.get_text()) for text in birth_fit.plot.confusion(threshold=0.3).texts]
    assert counts == list(birth_fit.evaluate(threshold=0.3).confusion.to_numpy().ravel())
    close(birth_fit.plot.loss().lines[0].get_ydata(), -birth_fit.history.loglik / 189)


def test_the_boundary_is_where_each_iteration_gives_even_odds(ax):
    fit = statlr.logit(
        "y ~ x1 + x2", statlr.datasets.simulate(), method=statlr.GradientAscent(0.01)
    )
    drawn = fit.plot.boundary(iterations=[2, 30], ax=ax).collections[2:]
    for contour, iteration in zip(drawn[::2], [2, 30], strict=True):
        intercept, *slopes = fit.history.iloc[iteration, 1:]
        close(contour.get_paths()[0].vertices @ slopes, -intercept, 1e-6)


def test_effects_name_the_bands_of_a_cut_variable(birth_fit, ax):
    fit = birth_fit.update(". ~ lwt + cut(age, [0, 20, 50])")
    legend = fit.plot.effects("lwt", by="age", ax=ax).get_legend()
    assert [text.get_text().strip() for text in legend.texts] == list(fit.margins("age")["age"])


def test_effects_refuse_a_variable_by_itself(birth_fit):
    with pytest.raises(statlr.StatlrError, match="by= takes a variable other than 'age'"):
        birth_fit.plot.effects("age", by="age")


def test_calibration_without_intervals_keeps_its_points_within_the_axes(study, ax):
    fit = statlr.logit("y ~ x", study.assign(y=study.y * (study.index % 4 == 0)), cluster="site")
    points = fit.plot.calibration(study.drop(columns="site"), ax=ax).lines[0]
    assert points.get_xdata().max() < points.get_ydata().max() <= ax.get_ylim()[1]
