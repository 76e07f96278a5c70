import pytest

from statlr import FormulaError
from statlr.formula.parsing.parser import parse
from statlr.formula.parsing.words import groupings_in

COLUMNS = ("y", "x", "z", "a", "b", "c", "the site")


def spelt(text, previous=None):
    formula = parse(text, COLUMNS, (), previous and parse(previous, COLUMNS))
    return formula.with_terms(formula.terms).text


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("(1 | a)", "(1 | a)"),
        ("(x | a) + z", "z + (1 + x | a)"),
        ("(0 + x | a)", "(0 + x | a)"),
        ("(x - 1 | a)", "(0 + x | a)"),
        ("0 + x + (z | a)", "0 + x + (1 + z | a)"),
        ("(1 | a) - 1 + x", "0 + x + (1 | a)"),
        ("(x * z || a)", "(1 + x + z + x:z || a)"),
        ("(1 | a/b/c)", "(1 | a) + (1 | a:b) + (1 | a:b:c)"),
        ("(1 | a/b:c)", "(1 | a) + (1 | a:b:c)"),
        ("(1 | a/b) - (1 | b:a)", "(1 | a)"),
        ("((1 | a) + x)", "x + (1 | a)"),
        ("(1 | `the site`) + (1 | factor(a))", "(1 | `the site`) + (1 | factor(a))"),
        ('(1 | Q("the site"))', "(1 | `the site`)"),
        ("I(x > 0 | z > 0)", "I(x > 0 | z > 0)"),
        (". + (x | a:C(b)) + (1 | `the site`)", "x + z + c + (1 + x | a:C(b)) + (1 | `the site`)"),
    ],
)
def test_random_terms_are_read_as_lme4_writes_them(written, meant):
    assert spelt(f"y ~ {written}") == spelt(f"y ~ {meant}") == f"y ~ {meant}"


@pytest.mark.parametrize(
    ("change", "meant"),
    [
        (". ~ . + z", "x + z + (1 | a) + (1 | a:b)"),
        (". ~ . * z", "x + z + x:z + (1 | a) + (1 | a:b)"),
        (". ~ . - (1 | C(a))", "x + (1 | a:b)"),
        (". ~ . - (1 | a/b)", "x"),
        (". ~ . + (1 | c) + (1 | a)", "x + (1 | a) + (1 | a:b) + (1 | c)"),
        (". ~ . + (x | a) - (1 | a)", "x + (1 | a:b) + (1 + x | a)"),
        (". ~ z", "z"),
    ],
)
def test_an_update_keeps_adds_and_removes_random_terms(change, meant):
    assert spelt(change, "y ~ x + (1 | a/b)") == f"y ~ {meant}"


@pytest.mark.parametrize(
    ("written", "message", "underlined"),
    [
        ("x + 1 | a", "brackets of its own", "|"),
        ("(1 | a) || b", "brackets of its own", "||"),
        ("(1 | a || b)", "one bar", "||"),
        ("x * (1 | a)", "interaction", "(1 | a)"),
        ("(x + (1 | a))^2", "interaction", "(1 | a)"),
        ("(1 | a) + (x | a)", "'Intercept' varies over 'a' twice", "(x | a)"),
        ("(1 | a/b) + (1 | b:a)", "twice", "(1 | b:a)"),
        ("(x:z | a) + (0 + z:x || a)", "'z:x' varies over 'a' twice", "(0 + z:x || a)"),
        ("(offset(x) | a)", "offset", "(offset(x) | a)"),
        ("(y | a)", "outcome 'y'", "(y | a)"),
        ("(1 | y)", "outcome 'y'", "(1 | y)"),
        ("((1 || a) | b)", "inside another", "||"),
        ("(0 | a)", "No effect is left", "|"),
        ("(| a)", "before the bar", "|"),
        ("(. | a)", "dot", "."),
        ("(1 | a * b)", "crossed groupings", "*"),
        ("(1 | log(x))", "as a column", "log"),
        ("(1 | site)", "no column 'site'", "site"),
        ("(x | a) - (1 | a)", r"no term \(1 \| a\) to remove. There is \(1 \+ x \| a\)", "("),
    ],
)
def test_a_mistake_is_named_and_underlined(written, message, underlined):
    with pytest.raises(FormulaError, match=message) as caught:
        parse(f"y ~ {written}", COLUMNS)
    *_, line, marks = str(caught.value).splitlines()
    assert line[marks.index("^") : len(marks)] == underlined


def test_grouping_columns_are_found_before_the_data_are_read():
    text = "y ~ I((x | z) & z) + (log(x) || a/C(b)) + z + (1 | `the site`)"
    assert groupings_in(text) == {"a", "b", "the site"}
