import shutil
import subprocess

import pytest

import statlr
from statlr.report.formats.latex_text import escaped
from tests.report.reading import AWKWARD

SPELLINGS = {
    "PaO₂": r"PaO\textsubscript{2}",
    "10⁻¹²/L": r"10\textsuperscript{\ensuremath{-}12}/L",
    "≥": r"\ensuremath{\geq}",
    "µg": r"{\textmu}g",
    "Ωβ̂": r"\ensuremath{\Omega}\ensuremath{\hat{\ensuremath{\beta}}}",
    "Łódź": r"{\L}\'{o}d\'{z}",
    "x̄ ệ": r"\={x} \d{\^{e}}",
    "Ⅱ\u200b": "II",
}


@pytest.mark.parametrize(("text", "code"), [*SPELLINGS.items(), ("Возраст", "Возраст")])
def test_symbols_are_spelled_in_commands_that_every_engine_has(text, code):
    assert escaped(text) == code


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_a_report_compiles_with_every_character(births, tmp_path, engine):
    if not shutil.which(engine):
        pytest.skip(f"{engine} is not installed")
    greek = "".join(map(chr, [*range(0x391, 0x3A2), *range(0x3A3, 0x3CF)]))
    labels = AWKWARD | {"low": " ".join(SPELLINGS), "ht": f"{greek} ℃ ‰ ½ ⅓ → ≈ € Ștefan"}
    fit = statlr.logit("low ~ age + smoke + lwt + race + ht", births)
    path = fit.report(tmp_path / "my report.tex", labels=labels)
    subprocess.run(
        [engine, "-halt-on-error", "-interaction=batchmode", path.name],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    assert b"Missing character" not in path.with_suffix(".log").read_bytes()
