import pytest

import statlr


@pytest.fixture
def gives(run):
    """Check that a command prints the summary of the same model on a clean frame, and no more."""

    def check(clean, formula, *arguments, model=statlr.logit, **keywords):
        assert run(formula, *arguments) == (
            0,
            f"{model(formula, clean, **keywords).summary()}\n",
            "",
        )

    return check


@pytest.fixture
def refuses(run):
    def check(message, *arguments):
        status, out, error = run(*arguments)
        assert (status, out) == (1, "")
        assert message in error

    return check


@pytest.fixture
def table(births):
    return births.assign(kg=(births.lwt / 2.2).round(3), race=births.race.astype(str))[
        ["low", "age", "kg", "race"]
    ]
