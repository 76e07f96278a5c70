import pytest

import statlr
from tests.support import close

FORMULA = "incidence ~ period + (1 | herd)"


@pytest.fixture
def herds():
    return statlr.datasets.load("cbpp").astype({"period": int})


def test_a_file_gives_the_fit_of_its_frame_with_the_nodes_asked_for(run, herds):
    herds.assign(unused="1,2").to_csv("d.csv", sep=";")
    expected = statlr.logit(FORMULA, herds, trials="size", quadrature=1).summary()
    assert run(FORMULA, "d.csv", "--trials", "size", "--quadrature", 1) == (0, f"{expected}\n", "")


def test_padded_labels_stay_apart_and_are_stored_only_if_asked(run, herds, tmp_path):
    herds.assign(herd=herds.herd.astype(str).replace("1", "007")).to_csv("d.csv")
    arguments = FORMULA, "d.csv", "--trials", "size", "-o", "model.json"
    status, _, error = run(*arguments)
    assert (status, error) == (
        0,
        "statlr: 'herd' has '007' and '7', which are taken as two groups.\n",
    )
    assert '"007"' not in (tmp_path / "model.json").read_text()
    run(*arguments, "--save-random-effects")
    close(
        statlr.load("model.json").predict({"period": 1, "herd": "007"}),
        statlr.logit(FORMULA, herds, trials="size").predict({"period": 1, "herd": 1}),
        1e-6,
    )


def test_decimals_that_may_be_one_label_or_two_are_not_guessed(run, herds):
    herds.assign(herd=herds.herd.astype(str).replace("1", "7.0")).to_csv("d.csv")
    assert "give --text herd" in run(FORMULA, "d.csv", "--trials", "size")[2]
    assert run(FORMULA, "d.csv", "--trials", "size", "--text", "herd")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([FORMULA, "--save-random-effects"], "add -o model.json"),
        (["incidence ~ period", "--save-random-effects", "-o", "m.json"], "needs a random term"),
        (["incidence ~ period", "--quadrature", "5"], "--quadrature"),
        ([FORMULA, "--quadrature", "0"], "--quadrature"),
    ],
)
def test_options_that_cannot_apply_are_refused(run, arguments, message):
    status, out, error = run(arguments[0], "cbpp", "--trials", "size", *arguments[1:])
    assert (status, out) == (1, "")
    assert message in error


def test_a_dot_in_parquet_leaves_out_the_groups_and_what_is_removed(run, herds):
    herds.assign(note="unused").to_parquet("d.parquet")
    options = "d.parquet", "--trials", "size", "--quadrature", 1
    status, out, _ = run(dotted := "incidence ~ . - note + (1 | herd)", *options)
    assert (status, out.replace(dotted, FORMULA)) == run(FORMULA, *options)[:2]
    assert status == 0


def test_a_term_that_holds_the_labels_asks_for_the_option(run):
    formula = "incidence ~ period + (1 | period)"
    status, _, error = run(formula, "cbpp", "--trials", "size", "-o", "m.json")
    assert status == 1
    assert "Add --save-random-effects" in error
