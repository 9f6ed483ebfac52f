"""`cropcap teach`."""

from pathlib import Path

from cropcap.answers.store import Store
from cropcap.core.locations import SHIPPED_RUN
from cropcap.product.teaching import teach_from_store


def teach_command(store: Path, out: Path, run: Path | None, with_fbn: bool) -> None:
    changes = teach_from_store(
        Store(store), out.expanduser(), (run or SHIPPED_RUN).expanduser(), with_fbn=with_fbn
    )
    for change in changes:
        if change.corrections or change.before != change.after:
            print(
                change.name,
                f"before: {change.before}",
                f"taught: {change.taught}",
                f"after:  {change.after}",
                sep="\n  ",
            )
    fixed, corrections = sum(c.fixed for c in changes), sum(c.corrections for c in changes)
    print(f"Fixed {fixed} of {corrections} mistakes. Use it with: cropcap caption PHOTO --run {out}")
