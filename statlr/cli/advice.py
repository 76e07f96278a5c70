"""The library's messages, reworded so that their advice can be followed on the command line."""

import re
from collections.abc import Callable, Collection

# Advice that only Python can follow, and what a shell can do in its place.
_PHRASES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"Convert it with pd\.to_numeric, with missing values as NaN": (
        "Correct that in the file, or name what means missing in --na"
    ),
    r"set them to NaN to drop them": "name their value in --na to drop them",
    r"Fill in or drop the rows that hold NaN": "Fill them in, or leave out --missing raise",
    r"make \S.* a categorical, or write": "write",
    r"is stored as text, such as (.*)\. Correct that in the file, or name .* in --na": (
        r"is stored as text, such as \1. Save it as numbers"
    ),
    r"Fit a sample in memory for it: .*": "Give one Parquet file in place of the folder.",
    r"\b([Aa]) Dask frame": r"\1 folder",
    r"try (method='newton' .*), or set the solver's max_iter [^.]*": r"or try \1",
    r" \(max_iter=\d+\)": "",
    r"learning_rate=\S+ is too large: the steps diverge": "The steps diverge; use --method newton",
    r" To keep groups together, use validate\(groups=\.\.\.\)\.": "",
    r", or take percentile intervals from confint\(method='bootstrap'\)": ", or choose another --vcov",
    r" and functions passed to load\(\)\. Move it into a function of your own": (
        ". Compute it as a column of the file"
    ),
    r"Save with random_effects=True": "Add --save-random-effects",
    r"Use the (\w+)= keyword": r"Use \1=",
    r"\b(use|or|Use) (mnlogit|ologit)\b": r"\1 --model \2",
    r"clogit's strata=": "strata=",
    r"^(\w+) has no keyword '(\w+)'; it takes .*": r"--model \1 has no keyword '\2', so leave out \2=.",
    r"\b(Ridge|Lasso|ElasticNet)\((\.\.\.)?\)": lambda found: repr(found[1].lower()),
}
_TOKEN = re.compile(
    r"""(?P<keyword>\b[a-z_0-9]+)=(?!=)
          (?P<value>'[^']*'|"[^"]*"|\[\.\.\.\]|True\b|-?\d[\d.e+-]*(?<!\.)|nan\b|inf\b)?
        # What a message quotes from the data or the formula stays as it is.
      | (?<!\w)'(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | `[^`]*` | \w\((?:[^()]|\([^()]*\))*\)""",
    re.VERBOSE,
)


def for_command_line(message: str, options: Collection[str]) -> str:
    """Reword a message, given the keywords that are options too."""

    def as_option(found: re.Match[str]) -> str:
        if found["keyword"] not in options:
            return found[0]
        option, value = f"--{found['keyword'].replace('_', '-')}", found["value"]
        if value in (None, "True"):
            return option
        if value == "[...]":
            return f"{option}, with commas between"
        return f"{option} " + re.sub(r"""^['"](\w+)['"]$""", r"\1", value)

    for phrase, replacement in _PHRASES.items():
        message = re.sub(phrase, replacement, message)
    return _TOKEN.sub(as_option, message)
