"""The summary of a fit, for a terminal of 80 columns and for a notebook."""

import math
import textwrap
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.diagnostics import dispersion
from statlr.effects import baselines
from statlr.effects.qualifiers import qualifiers
from statlr.inference import coefficients, notes, statistics
from statlr.inference.estimates import EXPONENTIAL
from statlr.inference.intervals import MethodChoice
from statlr.report.numbers import (
    fixed_width,
    for_console,
    for_print,
    p_clause,
    p_value,
    past_range,
    ratio_decimals,
)
from statlr.sampling.bootstrap import Bootstrap

WIDTH, SIGNIFICANT = 80, 0.05
_MOST_NAMED = 6
_TESTS = {
    "profile": " and {}likelihood-ratio tests (z is the signed root)",
    "bootstrap": " and p-values",
}

Facts = list[tuple[str, str]]


@dataclass(frozen=True, repr=False)
class Summary:
    """A fit at a glance, as `Fit.summary` returns it.

    It prints as text in a terminal, and shows as a table in a notebook. Its parts are text that is
    already rounded; for numbers, use `Fit.tidy` and `Fit.glance`.

    Attributes
    ----------
    title : str
        The kind of model.
    above : list of (str, str)
        The named facts above the table, such as the formula and the rows used.
    header : list of str
        The table's headings.
    rows : list of list of str
        The table's cells. A row of one cell is a heading within the table.
    below : list of (str, str)
        The named facts below the table, such as the deviance.
    notes : list of str
        What a reader must know about the fit.

    See Also
    --------
    Fit.summary : Make a summary.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
    >>> summary = fit.summary()
    >>> summary.title, dict(summary.above)["Rows"]
    ('Logistic regression', '189 used, none dropped')
    """

    title: str
    above: Facts
    header: list[str]
    rows: list[list[str]]
    below: Facts
    notes: list[str]

    def __repr__(self) -> str:
        facts = [*self.above, *self.below]
        indent = max((len(name) for name, _ in facts), default=0) + 2
        above, below = (
            "\n".join(_wrapped(text, f"{name}:".ljust(indent)) for name, text in part)
            for part in (self.above, self.below)
        )
        remarks = "\n".join(_wrapped(note, "* ") for note in self.notes)
        sections = [f"{self.title}\n{above}", "\n".join(self._table_lines()), below, remarks]
        return "\n\n".join(section.strip("\n") for section in sections if section)

    def _table_lines(self) -> list[str]:
        full_rows = [self.header, *(row for row in self.rows if len(row) > 1)]
        name_width, *widths = (max(map(len, cells)) for cells in zip(*full_rows, strict=True))
        gap = 2 if name_width + sum(widths) + 2 * len(widths) <= WIDTH else 1
        numbers_width = sum(widths) + gap * len(widths)
        name_width = max(min(name_width, WIDTH - numbers_width), 0)
        lines = []
        for name, *cells in (self.header, *self.rows):
            if not cells or len(name) > name_width:
                lines += textwrap.wrap(name, WIDTH, subsequent_indent="    ")
                name = ""
            if cells:
                numbers = "".join(
                    cell.rjust(gap + w) for cell, w in zip(cells, widths, strict=True)
                )
                lines.append((name.ljust(name_width) + numbers).rstrip())
        rule = "-" * (name_width + numbers_width)
        return [lines[0], rule, *lines[1:], rule]

    def _repr_html_(self) -> str:
        def cell(tag: str, text: str, align: str, span: int = 1) -> str:
            return f'<{tag} colspan="{span}" style="text-align:{align}">{escape(text)}</{tag}>'

        def row(cells: list[str], tag: str) -> str:
            if len(cells) == 1:
                return f"<tr>{cell('th', cells[0], 'left', len(self.header))}</tr>"
            numbers = "".join(cell(tag, text, "right") for text in cells[1:])
            return f"<tr>{cell(tag, cells[0].strip(), 'left')}{numbers}</tr>"

        def facts(pairs: Facts) -> str:
            lines = (
                f"<tr>{cell('th', name, 'left')}{cell('td', text, 'left')}</tr>"
                for name, text in pairs
            )
            return f"<table>{''.join(lines)}</table>"

        body = "".join(row(cells, "td") for cells in self.rows)
        remarks = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return (
            f'<div class="statlr-summary tex2jax_ignore mathjax_ignore"><h4>{escape(self.title)}</h4>'
            f"{facts(self.above)}<table><thead>{row(self.header, 'th')}</thead>"
            f"<tbody>{body}</tbody></table>{facts(self.below)}{remarks}</div>"
        )


def _wrapped(text: str, lead: str) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )


def model_title(analysis: Analysis, outcome: str = "") -> str:
    specification = analysis.specification
    title = specification.title
    title += f" of {outcome}" * bool(outcome)
    if (penalty := specification.estimator.penalty) is not None:
        title += f"{',' * bool(outcome)} with {penalty} penalty"
    return title[0].upper() + title[1:]


def likelihood_name(analysis: Analysis) -> str:
    """Return a template that marks a likelihood which is not that of the data."""
    specification = analysis.specification
    if analysis.recipe.response.fractional:
        return "quasi-{}"
    return "weighted {}" if specification.roles.prob_weights else "{}"


def overdispersion_note(analysis: Analysis) -> str | None:
    """Warn of counts that vary more than the fit's standard errors assume."""
    found = dispersion.dispersion_test(analysis)
    if not (found and found.p_value < SIGNIFICANT and analysis.trusts_likelihood):
        return None
    return (
        "The counts vary more than the binomial model allows, so its intervals are likely too "
        'narrow and its p-values too small. Look for a missing term, or use vcov="quasi".'
    )


def _qualified_ratios(analysis: Analysis) -> list[str]:
    """Name the rows whose exponentiated coefficient is not a plain odds ratio, if there are any."""
    design, names = analysis.recipe.design, dict[str, list[str]]()
    phrases, parameters = qualifiers(design), analysis.fitted.parameters
    shown = set(parameters.columns[baselines.is_ratio(analysis) & ~parameters.aliased])
    for term, columns in zip(design.terms, design.term_columns, strict=True):
        for phrase in dict.fromkeys(phrases[c] for c in columns if phrases[c] and c in shown):
            is_whole = all(phrases[c] == phrase for c in columns)
            own = (
                [term.label]
                if is_whole
                else [design.names[c] for c in columns if phrases[c] == phrase]
            )
            names.setdefault(phrase, []).extend(own)
    listed = [f"{name} ({phrase})" for phrase, own in names.items() for name in own]
    more = f" and {len(listed) - _MOST_NAMED:,} more" * (len(listed) > _MOST_NAMED)
    text = f"Not plain odds ratios: {'; '.join(listed[:_MOST_NAMED])}{more}. See odds_ratios(units=, at=)."
    return [text] if listed else []


def summarise(analysis: Analysis, level: float, method: str | Bootstrap | None) -> Summary:
    table = coefficients.tidy(analysis, level, method)
    specification = analysis.specification
    has_odds = specification.link.ratio is not None
    roles = specification.keywords
    named = [
        f"{role}={roles[role]}"
        for role in ("freq_weights", "prob_weights", "offset", "strata")
        if roles.get(role)
    ]
    tests = _TESTS.get(table.attrs["method"], "") * bool(table["p_value"].notna().any())
    tests = tests.format("penalised " * bool(specification.estimator.penalty))
    above = [
        ("Formula", textwrap.shorten(specification.formula.text, 600, placeholder=" ...")),
        ("Outcome", notes.outcome_statement(analysis)),
        ("Rows", notes.rows_statement(analysis)),
        *([("Using", ", ".join(named))] if named else []),
        (
            "Errors",
            f"{analysis.variance.record.description}; {table.columns.name} intervals{tests}",
        ),
    ]
    statistic = "z" if analysis.variance.record.df == math.inf else "t"
    limits = [f"{50 * (1 - level):g}%", f"{50 * (1 + level):g}%"]
    header = ["", "Coef", "SE", statistic, "p", *(["Odds ratio"] if has_odds else []), *limits]
    remarks = notes.notes(analysis, with_rows=False)
    if not analysis.recipe.design.has_intercept:
        remarks.append(
            "With no intercept, the null model has every coefficient at zero. The test and the "
            "pseudo-R2 measure the fit against that."
        )
    remarks += filter(None, [overdispersion_note(analysis)])
    remarks += _qualified_ratios(analysis) if has_odds else []
    rows = _rows(analysis, table, level, method, has_odds)
    if not analysis.fitted.information and table["conf_low"].isna().all():
        shown = [0, 1, 5][: 2 + has_odds]
        header, *rows = (
            [row[at] for at in shown] if len(row) > 1 else row for row in (header, *rows)
        )
        above.pop()
    return Summary(model_title(analysis), above, header, rows, _fit_facts(analysis), remarks)


def _rows(
    analysis: Analysis, table: pd.DataFrame, level: float, method: MethodChoice, has_odds: bool
) -> list[list[str]]:
    response = analysis.recipe.response
    shown = (
        coefficients.tidy(analysis, level, method, EXPONENTIAL)[coefficients.INTERVAL]
        if has_odds
        else table[["conf_low", "conf_high"]]
    )
    rows: list[list[str]] = []
    last_heading = None
    name: Any
    for name, own, right, is_ratio in zip(
        table.index, table.to_numpy(), shown.to_numpy(), baselines.is_ratio(analysis), strict=True
    ):
        heading = "Cut points" if response.scale == "ordinal" and not is_ratio else None
        if isinstance(name, tuple):
            heading = f"{response.label} = {name[0]} against {response.labels[response.reference]}"
            name = name[1]
        if heading != last_heading:
            rows.append([str(last_heading := heading)])
        estimate, error, statistic, p = own[:4]
        cells = [
            fixed_width(estimate) or "aliased",
            fixed_width(error),
            fixed_width(statistic, 6, 2),
        ]
        if abs(statistic) < 0.1:
            cells[2] = f"{statistic:.2f}"
        # A ratio near one takes as many decimals as tell its limits apart.
        places = ratio_decimals(right.tolist(), 3) if has_odds and 0.5 < right[0] < 2 else 3
        ends = [fixed_width(value, max(8, places + 2), places) for value in right]
        if has_odds:
            logs = own[[0, 4, 5]]
            ends = [
                (past_range(log) or end) * bool(is_ratio)
                for log, end in zip(logs, ends, strict=True)
            ]
        rows.append([("  " if heading else "") + name, *cells, p_value(p), *ends])
    return rows


def _fit_facts(analysis: Analysis) -> Facts:
    fit = statistics.glance(analysis)
    test, statistic, df, p = statistics.overall_test(analysis)
    solver = analysis.specification.estimator.solver.name
    steps = f"{fit['n_iter']:,} iteration{'s' * (fit['n_iter'] != 1)} of {solver}"
    residual_df = f" on {fit['df_resid']:,} df"
    criteria = "" if math.isnan(fit["aic"]) else f", AIC {fit['aic']:.2f}, BIC {fit['bic']:.2f}"
    denominator = analysis.variance.record.df
    degrees = f"{df:,}" + f" and {denominator:,.0f}" * (denominator < math.inf)
    tested = [
        ("Test", f"{test[0].upper()}{test[1:]} {_brief(statistic)} on {degrees} df, {p_clause(p)}")
    ] * (not math.isnan(p))
    if found := dispersion.dispersion_test(analysis):
        text = f"{_brief(found.ratio)} times the binomial variance, {p_clause(found.p_value)}"
        tested.append(("Dispersion", text))
    measures = {
        "McFadden": "r2_mcfadden",
        "Cox-Snell": "r2_cox_snell",
        "Nagelkerke": "r2_nagelkerke",
    }
    if analysis.recipe.response.fractional:
        measures = {"deviance explained": "r2_mcfadden"}
    ending = "converged" if not analysis.fitted.is_separated else "reached the limit"
    return [
        (
            "Deviance",
            f"{_brief(fit['deviance'])}{'' if not analysis.fitted.information else residual_df}; "
            f"null {_brief(fit['null_deviance'])} on {fit['df_null']:,} df",
        ),
        (
            "Fit",
            likelihood_name(analysis).format("log-likelihood") + f" {fit['loglik']:.2f}{criteria}",
        ),
        *tested,
        (
            "Pseudo-R2",
            ", ".join(f"{name} {_brief(fit[key], 3)}" for name, key in measures.items()),
        ),
        ("Solver", f"{ending} in {steps}" if fit["converged"] else f"NOT CONVERGED after {steps}"),
    ]


def _brief(value: float, decimals: int = 2) -> str:
    return for_console(for_print(value, decimals, noise=1e-10)).replace(",", "")
