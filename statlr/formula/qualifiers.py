"""What must be said beside an exponentiated coefficient that is not a plain odds ratio."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from statlr.formula.design import Design, Subterm
from statlr.formula.functions.contrasts import Coding


def qualifiers(design: Design, name_of: Callable[[int], str] | None = None) -> list[str]:
    """Return a phrase for each column of the design, such as 'at age=0'; empty if none is needed.

    `name_of` names a factor of the design, given its number, in place of its label.
    """
    name_of = name_of or (lambda number: design.factors[number].label)
    users: dict[str, list[Subterm]] = {}
    for subterm in design.subterms:
        for name in design.variables_of(subterm.factors):
            users.setdefault(name, []).append(subterm)
    result: list[str] = []
    for subterm in design.subterms:
        phrases = _phrases(design, subterm, users, name_of)
        result += [", ".join(dict.fromkeys(phrases))] * math.prod(design.shape(subterm))
    return result


def _varied(design: Design, subterm: Subterm) -> dict[int, Coding | None]:
    """Return the factors that a column compares values of; one coded in full only picks a group."""
    return {
        number: coding
        for number, coding in zip(subterm.factors, subterm.codings, strict=True)
        if coding is None or len(coding.suffixes) < len(design.factors[number].levels or ())
    }


def _phrases(
    design: Design, subterm: Subterm, users: dict[str, list[Subterm]], name_of: Callable[[int], str]
) -> Iterator[str]:
    varied = _varied(design, subterm)
    names = design.variables_of(varied)
    held: dict[int, Coding | None] = {}
    is_part = any(design.factors[number].width > 1 for number in varied if not varied[number])
    for other in dict.fromkeys(itertools.chain.from_iterable(users[name] for name in names)):
        if varied.keys() <= set(other.factors):
            held |= {f: c for f, c in _varied(design, other).items() if f not in subterm.factors}
        # Another function of the same variable, such as its square, cannot be held fixed.
        is_part = is_part or any(
            names & design.factors[number].expression.columns
            for number in other.factors
            if number not in subterm.factors
        )
    if is_part:
        yield "one part of a joint effect"
        return
    if len(varied) > 1:
        yield "ratio of odds ratios"
    if any(coding is not None and coding.matrix is not None for coding in varied.values()):
        yield "a contrast of levels"
    for number, coding in held.items():
        name = name_of(number)
        if coding is None:
            yield f"at {name}=0"
        elif coding.omitted is not None:
            reference = (design.factors[number].levels or ())[coding.omitted]
            yield f"at {name}={reference}"
        elif np.allclose(coding.to_matrix().sum(axis=0), 0):
            yield f"averaged over the levels of {name}"
        else:
            yield f"where the contrasts of {name} are 0"
