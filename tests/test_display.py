import csv

import pytest

from cropcap.core.errors import CropcapError
from cropcap.experiments.measures import Estimate
from cropcap.widgets import display

ROWS = [{"Method": "=1+1 | 50% a_b", "IoU ≥": Estimate(-0.25, -0.5, 0.125, 9)}, {"Method": "café"}]


def test_a_tables_text_stays_text_and_a_missing_cell_is_blank(monkeypatch):
    shown = []
    monkeypatch.setattr(display, "display", lambda data, raw: shown.append(data["text/html"]))
    display.show_rows([{"<i>": "a <b>cat</b> & dog"}, {"IoU": "0.5 (-0.1 to 0.7)"}])
    assert "&lt;i&gt;" in shown[0] and "a &lt;b&gt;cat&lt;/b&gt; &amp; dog" in shown[0]
    assert shown[0].count("></td>") == 3 and "<small>(-0.1&nbsp;to&nbsp;0.7)</small>" in shown[0]


def test_a_table_saves_with_its_numbers_as_numbers_and_its_text_as_text(tmp_path):
    display.show_rows(ROWS, save=[tmp_path / f"t.{kind}" for kind in ("csv", "md", "tex")])
    sheet, markdown, latex = (path.read_text(encoding="utf-8-sig") for path in sorted(tmp_path.iterdir()))
    assert list(csv.reader(sheet.splitlines())) == [
        ["Method", "IoU ≥", "IoU ≥, low", "IoU ≥, high"],
        ["'=1+1 | 50% a_b", "-0.25", "-0.5", "0.125"],
        ["café", "", "", ""],
    ]
    assert r"| =1+1 \| 50% a\_b | -0.250 (-0.500 to 0.125) |" in markdown
    assert r"50\% a\_b" in latex and r"IoU \ensuremath{\geq}" in latex


def test_a_format_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(CropcapError, match=r"t\.pdf: this saves as \.csv, \.md, \.tex"):
        display.show_rows(ROWS, save=tmp_path / "t.pdf")
