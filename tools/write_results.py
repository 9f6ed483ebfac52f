"""Rewrite the tables in docs/results.md from the package's studies."""

import re
from pathlib import Path

from cropcap.experiments.report import claim_row
from cropcap.experiments.stored_figures import read_study
from cropcap.widgets.saving import as_markdown
from cropcap.widgets.study_figures import study_rows

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def table(match: re.Match[str]) -> str:
    study, title = read_study(match[2]), match[3]
    rows = [claim_row(claim) for claim in study["claims"]] if title == "claims" else study_rows(study, title)
    return match[1] + as_markdown(rows)


text = PAGE.read_text(encoding="utf-8")
PAGE.write_text(re.sub(r"(<!-- (\w+): (.+?) -->\n)(?:\|.*\n)*", table, text), encoding="utf-8")
