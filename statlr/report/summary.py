"""The summary of a fit, for a terminal of 80 columns and for a notebook."""

import math
import textwrap
from dataclasses import dataclass
from html import escape

import numpy as np

from statlr.findings.summary import SummaryFindings
from statlr.formula.qualifiers import qualifiers
from statlr.report import numbers
from statlr.report.names import applicable, likelihood_name, model_title
from statlr.report.numbers import fixed_width, for_console, for_print, p_clause

WIDTH, _MOST_NAMED = 80, 6
OVERDISPERSED = (
    "The counts vary more than the binomial model allows, so its intervals are likely too "
    'narrow and its p-values too small. Look for a missing term, or use vcov="quasi".'
)
_NO_INTERCEPT = (
    "With no intercept, the null model has every coefficient at zero. The test and the "
    "pseudo-R2 measure the fit against that."
)
_USED = ("subset", "freq_weights", "prob_weights", "offset", "strata")
_PSEUDO_R2 = {"McFadden": "r2_mcfadden", "Cox-Snell": "r2_cox_snell", "Nagelkerke": "r2_nagelkerke"}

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
                values = "".join(map(str.rjust, cells, (gap + width for width in widths)))
                lines.append((name.ljust(name_width) + values).rstrip())
        rule = "-" * (name_width + numbers_width)
        return [lines[0], rule, *lines[1:], rule]

    def _repr_html_(self) -> str:
        def cell(tag: str, text: str, align: str, span: int = 1) -> str:
            return f'<{tag} colspan="{span}" style="text-align:{align}">{escape(text)}</{tag}>'

        def row(cells: list[str], tag: str) -> str:
            if len(cells) == 1:
                return f"<tr>{cell('th', cells[0], 'left', len(self.header))}</tr>"
            values = "".join(cell(tag, text, "right") for text in cells[1:])
            return f"<tr>{cell(tag, cells[0].strip(), 'left')}{values}</tr>"

        def facts(pairs: Facts) -> str:
            lines = (cell("th", name, "left") + cell("td", text, "left") for name, text in pairs)
            return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"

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


def summarise(findings: SummaryFindings) -> Summary:
    analysis, table = findings.analysis, findings.tidy
    specification, record = analysis.specification, analysis.variance.record
    above = [
        ("Formula", textwrap.shorten(specification.formula.text, 600, placeholder=" ...")),
        ("Outcome", findings.outcome_statement),
        ("Rows", findings.rows_statement),
    ]
    if groupings := analysis.recipe.random:
        above.append(("Groups", "; ".join(f"{g.count:,} of {g.name}" for g in groupings)))
        above.append(("Method", findings.random.integration))
    keywords = specification.keywords
    if named := [f"{name}={keywords[name]}" for name in _USED if keywords.get(name)]:
        above.append(("Using", ", ".join(named)))
    ratio, level = specification.link.ratio, table.attrs["level"]
    header = ["", "Coef", "SE", "z" if record.df == math.inf else "t", "p"]
    header += [ratio.capitalize()] if ratio else []
    rows = [[*header, f"{50 * (1 - level):g}%", f"{50 * (1 + level):g}%"], *_rows(findings)]
    rows += _random_rows(findings, len(rows[0]))
    if analysis.fitted.information or table["conf_low"].notna().any():
        penalised = "penalised " if specification.estimator.penalty else ""
        tests = {
            "profile": f" and {penalised}likelihood-ratio tests (z is the signed root)",
            "bootstrap": " and p-values",
        }.get(table.attrs["method"] if table["p_value"].notna().any() else "", "")
        above.append(("Errors", f"{record.description}; {table.columns.name} intervals{tests}"))
    else:
        # Only the estimates and their ratios are left.
        rows = [row[:2] + row[5:-2] for row in rows]
    if groupings:
        scale = f"{ratio}s" if ratio else "coefficients"
        above.append(("Effects", f"within-group {scale}, with the random effects held fixed"))
    has_intercept = analysis.recipe.design.has_intercept
    cautions = {_NO_INTERCEPT: not has_intercept, OVERDISPERSED: findings.is_overdispersed}
    notes = findings.notes + applicable(cautions) + (_qualified_ratios(findings) if ratio else [])
    return Summary(model_title(analysis), above, rows[0], rows[1:], _fit_facts(findings), notes)


def _qualified_ratios(findings: SummaryFindings) -> list[str]:
    """Name the rows whose exponentiated coefficient is not a plain odds ratio, if there are any."""
    design, parameters = findings.analysis.recipe.design, findings.analysis.fitted.parameters
    phrases, by_phrase = qualifiers(design), dict[str, list[str]]()
    shown = set(parameters.columns[findings.is_ratio & ~parameters.aliased])
    for term, columns in zip(design.terms, design.term_columns, strict=True):
        for phrase in dict.fromkeys(phrases[c] for c in columns if phrases[c] and c in shown):
            names = [design.names[column] for column in columns if phrases[column] == phrase]
            is_whole = len(names) == len(columns)
            by_phrase.setdefault(phrase, []).extend([term.label] if is_whole else names)
    listed = [f"{name} ({phrase})" for phrase, names in by_phrase.items() for name in names]
    more = f" and {len(listed) - _MOST_NAMED:,} more" if len(listed) > _MOST_NAMED else ""
    text = f"Not plain odds ratios: {'; '.join(listed[:_MOST_NAMED])}{more}. See odds_ratios(units=, at=)."
    return [text] if listed else []


def _rows(findings: SummaryFindings) -> list[list[str]]:
    analysis, response = findings.analysis, findings.analysis.recipe.response
    rows, last_heading = [], None
    for at, (name, estimate, error, statistic, p, *limits) in enumerate(findings.tidy.itertuples()):
        heading = "Cut points" if analysis.fitted.parameters.blocks[at] == "cut point" else None
        if isinstance(name, tuple):
            outcome, name = name
            heading = f"{response.label} = {outcome} against {response.labels[response.reference]}"
        if heading != last_heading:
            rows.append([str(last_heading := heading)])
        label = f"  {name}" if heading else name
        row = [label, fixed_width(estimate) or "aliased", fixed_width(error)]
        row.append(f"{statistic:.2f}" if abs(statistic) < 0.1 else fixed_width(statistic, 6, 2))
        if analysis.specification.link.ratio is None:
            ends = [fixed_width(limit, 8, 3) for limit in limits]
        else:
            ends = _ratio_cells([estimate, *limits]) if findings.is_ratio[at] else ["", "", ""]
        rows.append([*row, numbers.p_value(p), *ends])
    return rows


def _random_rows(findings: SummaryFindings, width: int) -> list[list[str]]:
    """Return the estimates alone, since intervals that suit a variance take refits."""
    rows: list[list[str]] = []
    for one, other, value in findings.random.components:
        if (heading := [f"Random effects by {one.group}"]) not in rows:
            rows.append(heading)
        first, second = (
            e.term if e.outcome is None else f"{e.outcome}:{e.term}" for e in (one, other)
        )
        label = f"SD {first}" if one == other else f"Corr. {first}, {second}"
        rows.append([f"  {label}", fixed_width(value) or "undefined", *[""] * (width - 2)])
    return rows


def _ratio_cells(logs: list[float]) -> list[str]:
    with np.errstate(over="ignore"):
        ratios = np.exp(logs).tolist()
    # A ratio near one takes as many decimals as tell its limits apart.
    places = numbers.ratio_decimals(ratios, 3) if 0.5 < ratios[0] < 2 else 3
    cells = [fixed_width(ratio, max(8, places + 2), places) for ratio in ratios]
    return [numbers.past_range(log) or cell for log, cell in zip(logs, cells, strict=True)]


def _fit_facts(findings: SummaryFindings) -> Facts:
    analysis, fit, test = findings.analysis, findings.glance, findings.overall_test
    residual_df = f" on {fit['df_resid']:,} df" if analysis.fitted.information else ""
    null = f"null {_brief(fit['null_deviance'])} on {fit['df_null']:,} df"
    null += ", with the same random effects" if analysis.recipe.random else ""
    has_null = not math.isnan(fit["null_deviance"])
    null = null if has_null else "the null model could not be fitted"
    criteria = "" if math.isnan(fit["aic"]) else f", AIC {fit['aic']:.2f}, BIC {fit['bic']:.2f}"
    facts = {
        "Deviance": f"{_brief(fit['deviance'])}{residual_df}; {null}",
        "Fit": f"{likelihood_name(analysis, 'log-likelihood')} {fit['loglik']:.2f}{criteria}",
    }
    if not math.isnan(fit["p_value"]):
        second_df = f" and {df:,.0f}" if (df := analysis.variance.record.df) < math.inf else ""
        statistic = f"{_brief(fit['statistic'])} on {fit['df_model']:,}{second_df} df"
        facts["Test"] = f"{test[0].upper()}{test[1:]} {statistic}, {p_clause(fit['p_value'])}"
    if dispersion := findings.dispersion:
        ratio, p = _brief(dispersion.ratio), p_clause(dispersion.p_value)
        facts["Dispersion"] = f"{ratio} times the binomial variance, {p}"
    is_share = analysis.recipe.response.fractional
    measures = {"deviance explained": "r2_mcfadden"} if is_share else _PSEUDO_R2
    values = (f"{name} {_brief(fit[key], 3)}" for name, key in measures.items())
    facts |= {"Pseudo-R2": ", ".join(values)} if has_null else {}
    ending = "reached the limit in" if analysis.fitted.is_separated else "converged in"
    steps = "1 iteration" if fit["n_iter"] == 1 else f"{fit['n_iter']:,} iterations"
    steps += f" of {analysis.specification.estimator.solver.name}"
    facts["Solver"] = f"{ending if fit['converged'] else 'NOT CONVERGED after'} {steps}"
    return list(facts.items())


def _brief(value: float, decimals: int = 2) -> str:
    return for_console(for_print(value, decimals, noise=1e-10)).replace(",", "")
