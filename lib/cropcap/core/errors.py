class CropcapError(Exception):
    """A problem that the user can fix. Its message names the cause and needs no traceback."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows."""
        return [f"CropcapError: {self}"]
