"""The bundled tables, with their sources."""

from collections.abc import Mapping
from importlib import resources
from typing import NamedTuple

import pandas as pd

from statlr.errors import DataError, listing, suggestion


class _Entry(NamedTuple):
    about: str
    credit: str
    copied_from: str
    categories: Mapping[str, pd.CategoricalDtype] = {}


_LOW_TO_HIGH = ["Low", "Medium", "High"]
_TABLES = {
    "birthwt": _Entry(
        "189 births at Baystate Medical Center in 1986. low: under 2.5 kg; age and lwt (pounds): "
        "the mother's; race; smoke; ptl: earlier premature labours; ht: hypertension; ui: uterine "
        "irritability; ftv: first-trimester visits; bwt: grams.",
        "Hosmer and Lemeshow (1989), Applied Logistic Regression, Wiley",
        "the R package MASS (GPL-2 or GPL-3), with race as labels",
        {"race": pd.CategoricalDtype(["white", "black", "other"])},
    ),
    "cbpp": _Entry(
        "New cases (incidence) of contagious bovine pleuropneumonia in 15 herds of zebu in "
        "Ethiopia, in up to four periods. herd; size: its animals at the start of the period.",
        "Lesnoff and others (2004), Preventive Veterinary Medicine 64, 27-40",
        "the R package lme4 (GPL-2 or later)",
        {"period": pd.CategoricalDtype([1, 2, 3, 4])},
    ),
    "endometrial": _Entry(
        "79 patients with endometrial cancer. HG: high histological grade; NV: neovasculation; "
        "PI: pulsatility index; EH: endometrium height. NV separates HG.",
        "E. Asseryanis, Medical University of Vienna; first analysed by Heinze and Schemper (2002)",
        "the R package brglm2 (GPL-3)",
    ),
    "housing": _Entry(
        "1,681 Copenhagen householders, counted in Freq by Sat: satisfaction; Infl: influence on "
        "management; Type of housing; Cont: contact with neighbours.",
        "Madsen (1976), Scandinavian Journal of Statistics 3, 97-106",
        "the R package MASS (GPL-2 or GPL-3)",
        {
            "Sat": pd.CategoricalDtype(_LOW_TO_HIGH, ordered=True),
            "Infl": pd.CategoricalDtype(_LOW_TO_HIGH),
            "Type": pd.CategoricalDtype(["Tower", "Apartment", "Atrium", "Terrace"]),
            "Cont": pd.CategoricalDtype(["Low", "High"]),
        },
    ),
    "infert": _Entry(
        "83 women with secondary infertility (case) and 165 controls, matched in stratum on age, "
        "parity and education. induced and spontaneous count earlier abortions, up to 2.",
        "Trichopoulos and others (1976), British Journal of Obstetrics and Gynaecology 83, 645-650",
        "R's datasets package (GPL-2 or GPL-3)",
    ),
    "iris": _Entry(
        "150 irises of three Species, with sepal and petal lengths and widths in centimetres.",
        "Anderson (1935), Bulletin of the American Iris Society 59, 2-5; "
        "Fisher (1936), Annals of Eugenics 7, 179-188",
        "R's datasets package (GPL-2 or GPL-3)",
    ),
    "toenail": _Entry(
        "1,908 visits by 294 patients (ID) in a randomised trial of two drugs for toenail "
        "infection. outcome: moderate or severe separation of the nail; treatment: 0 for "
        "itraconazole, 1 for terbinafine; month and number of the visit.",
        "De Backer and others (1998), Journal of the American Academy of Dermatology 38, 57-63",
        "the R package mice (GPL-2 or later)",
    ),
    "Womenlf": _Entry(
        "263 married Canadian women in 1977. partic: work outside the home; hincome: husband's "
        "income in thousands of dollars; children in the household; region.",
        "Social Change in Canada Project, York Institute for Social Research",
        "the R package carData (GPL-2 or later)",
    ),
}


def names() -> list[str]:
    """List the bundled tables.

    Returns
    -------
    list of str
        The names that `load` and `describe` take.

    See Also
    --------
    load : Read one of the tables.

    Examples
    --------
    >>> import statlr
    >>> statlr.datasets.names()
    ['birthwt', 'cbpp', 'endometrial', 'housing', 'infert', 'iris', 'toenail', 'Womenlf']
    """
    return list(_TABLES)


def load(name: str) -> pd.DataFrame:
    """Return a fresh copy of a bundled table.

    The tables come with the package, so nothing is downloaded.

    Parameters
    ----------
    name : str
        One of `names()`.

    Returns
    -------
    pandas.DataFrame
        The table. A factor whose levels are not in alphabetical order is a categorical.

    See Also
    --------
    describe : What the columns mean, and who collected them.

    Examples
    --------
    >>> import statlr
    >>> statlr.datasets.load("birthwt").head(3)
       low  age  lwt   race  smoke  ptl  ht  ui  ftv   bwt
    0    0   19  182  black      0    0   0   1    0  2523
    1    0   33  155  other      0    0   0   0    3  2551
    2    0   20  105  white      1    0   0   0    1  2557
    """
    categories = _entry(name).categories
    with (resources.files(__package__) / "tables" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file).astype(categories)


def describe(name: str) -> str:
    """Say what a bundled table holds, who collected it, and the licence of its source.

    Parameters
    ----------
    name : str
        One of `names()`.

    Returns
    -------
    str
        Three lines: the contents, the credit and the source.

    See Also
    --------
    load : Read the table.

    Examples
    --------
    >>> import statlr
    >>> statlr.datasets.describe("iris").splitlines()[0]
    '150 irises of three Species, with sepal and petal lengths and widths in centimetres.'
    """
    entry = _entry(name)
    return f"{entry.about}\nCredit: {entry.credit}.\nSource and licence: {entry.copied_from}."


def _entry(name: str) -> _Entry:
    if name not in _TABLES:
        raise DataError(
            f"No table is named {name!r}; there are {listing(_TABLES)}.{suggestion(name, _TABLES)}"
        )
    return _TABLES[name]
