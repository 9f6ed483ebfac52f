"""The script and the styles that the form and the review page have in common."""

from pathlib import Path


def with_shared(path: Path) -> str:
    """A widget's .js or .css after the shared one. A widget is sent as text, and so cannot import it."""
    return "\n".join(part.read_text("utf-8") for part in (Path(__file__).with_suffix(path.suffix), path))
