"""`cropcap teach`."""

from pathlib import Path

from cropcap.answers.store import Store
from cropcap.core.locations import SHIPPED_RUN
from cropcap.loading.captioners import open_memories
from cropcap.product.teaching import teach_from_store


def teach_command(store: Path, out: Path, run: Path | None, with_fbn: bool) -> None:
    changes = teach_from_store(
        Store(store), out.expanduser(), (run or SHIPPED_RUN).expanduser(), with_fbn=with_fbn
    )
    for change in changes:
        if change.corrections or change.conflicts or change.before != change.after:
            print(
                change.name,
                f"before: {change.before}",
                f"taught: {change.taught}",
                f"after:  {change.after}",
                *(f"conflict: {line}" for line in change.conflicts.splitlines()),
                sep="\n  ",
            )
    fixed, corrections = sum(c.fixed for c in changes), sum(c.corrections for c in changes)
    if disputed := [change.name for change in changes if change.conflicts]:
        print(f"Some fixes were left out, as shown above, for: {', '.join(disputed)}")
    if unlearned := [change.name for change in changes if change.after != change.taught]:
        print(f"Not learned, as another photo looks the same and has another caption: {', '.join(unlearned)}")
    memories = open_memories(out.expanduser())
    for wrong, right in memories.leans if memories else ():
        print(f'Photos like those corrected now get "{" ".join(right)}" for "{" ".join(wrong)}".')
    print(f"Fixed {fixed} of {corrections} mistakes. Use it with: cropcap caption PHOTO --run {out}")
