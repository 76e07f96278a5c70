import statlr
from tests.support import every_model


def test_the_text_says_what_was_modelled_and_found(birth_fit):
    text = str(birth_fit.summary())
    assert "low = 1 (the event: 59 of 189, 31.2%) against 0" in text
    assert "189 used, none dropped" in text
    (line,) = (line for line in text.splitlines() if line.startswith("ht"))
    assert line.split() == ["ht", "1.8576", "0.6889", "2.70", "0.007", "6.408", "1.661", "24.723"]
    assert "203.95 on 181 df; null 234.67 on 188 df" in text
    assert "converged in" in text


@every_model
def test_long_names_and_extreme_numbers_stay_whole_within_80_columns(study, model, outcome):
    name = "a_rather_long_name_for_systolic_blood_pressure_at_entry"
    study[name] = study.x * 1e-9
    text = str(model(f"{outcome} ~ {name} * g + I(1e9 * z)", study).summary())
    assert max(map(len, text.splitlines())) <= 80
    assert f"{name}:g[T.c]" in text


def test_labels_stay_text_in_a_notebook(study):
    study["g"] = study.g.replace({"b": "z<script>alert(1)</script>"})
    page = statlr.logit("y ~ g", study).summary()._repr_html_()
    assert "<script>" not in page
    assert "z&lt;script&gt;" in page
