"""A report is written from its findings, with no further look at the rows."""

from dataclasses import replace

import pytest

import statlr
from statlr.findings.report import report_findings
from statlr.model_frame.sample import Sample
from statlr.report.full_report import write_report
from statlr.report.names import Names


@pytest.mark.parametrize(
    ("model", "formula", "keywords"),
    [
        (statlr.logit, "s ~ 0 + g + x * h", {"trials": "n"}),
        (statlr.ologit, "o ~ x + h", {"prob_weights": "w", "nonproportional": ["h"]}),
    ],
)
def test_writing_a_report_reads_no_rows(study, tmp_path, monkeypatch, model, formula, keywords):
    analysis = model(formula, study, **keywords)._analysis
    findings = report_findings(analysis, {}, str)
    # A copy has none of the results that the analysis remembers.
    bare = replace(analysis)
    assert bare.variance.record.description
    monkeypatch.setattr(Sample, "data_for", lambda *_: pytest.fail("The rows were read."))
    path = write_report(replace(findings, analysis=bare), tmp_path / "r.md", None, Names({}, {}))
    assert "Adjusted risk differences" in path.read_text(encoding="utf-8")
