"""One teacher's way through the two-round form. `form` draws it."""

from collections.abc import Sequence
from dataclasses import replace

from cropcap.answers.fixes import moved
from cropcap.answers.store import StaleAnswer, Store, Task
from cropcap.captioning.phrases import Phrases, tokenize, words_of
from cropcap.core.errors import CropcapError
from cropcap.feedback.record import QUALITY, Correction, CorrectionType, MistakeType, Rating, Record

LONGEST_FEEDBACK, LONGEST_FIX = 2000, 20  # characters; words


class Questionnaire:
    """It opens where this teacher left off. Every answer is saved before the next question is asked."""

    position: int
    step: int  # 0 is round one, and n is the nth correction
    saved: Record | None  # the whole answer to this task, later steps included
    notice: str  # what the teacher should know about the last move

    def __init__(self, store: Store, tasks: Sequence[Task], teacher: str) -> None:
        self.store, self.tasks, self.teacher = store, list(tasks), teacher
        self.resume()

    @property
    def task(self) -> Task | None:
        return self.tasks[self.position] if self.position < len(self.tasks) else None

    @property
    def caption(self) -> Phrases:
        """As the corrections before this step have left it."""
        return (
            self.saved.versions()[self.step - 1]
            if self.saved and self.step
            else self.tasks[self.position].caption
        )

    @property
    def given(self) -> Correction | None:
        """What was said at this step before."""
        corrections = self.saved.corrections if self.saved else ()
        return corrections[self.step - 1] if 0 < self.step <= len(corrections) else None

    @property
    def done(self) -> int:
        return sum(map(self._is_done, self.tasks))

    def rate(self, rating: Rating | None) -> None:
        """Round one."""
        if rating is None:
            raise CropcapError("Choose a rating.")
        task = self.tasks[self.position]
        saved = self.saved or Record(task.photo, task.caption, rating, (), self.teacher)
        withdrawn = rating in QUALITY and saved.rating not in QUALITY
        self._submit(replace(saved, rating=rating, corrections=() if withdrawn else saved.corrections))

    def correct(
        self,
        kind: CorrectionType | None,
        feedback: str,
        mistake: MistakeType | None,
        marked: Sequence[int],
        fix: str,
        rating: Rating | None,
    ) -> None:
        """Round two. Something missing goes after the one marked word, or first if that is -1."""
        adds, removes = kind is CorrectionType.MISSING, kind is CorrectionType.REMOVE
        given = {
            "the type of correction": kind,
            "a sentence of feedback": tokenize(feedback),
            "the type of mistake": mistake,
            "the word that the missing part follows" if adds else "the words to mark": marked,
            "the new words": removes or tokenize(fix),
            "a new rating": rating,
        }
        if missing := [name for name, value in given.items() if not value]:
            raise CropcapError(f"Still needed: {', '.join(missing)}.")
        assert kind and mistake and rating and self.saved
        if adds and len(marked) > 1:
            raise CropcapError("Mark only the one word that the missing part follows.")
        if max(marked) - min(marked) >= len(marked):
            raise CropcapError("Mark words that stand together. Another mistake gets a turn of its own.")
        if len(feedback) > LONGEST_FEEDBACK or len(tokenize(fix)) > LONGEST_FIX:
            raise CropcapError(
                f"Keep feedback to {LONGEST_FEEDBACK} characters, and a fix to {LONGEST_FIX} words."
            )
        if removes and len(marked) == len(words_of(self.caption)):
            raise CropcapError("That would leave no caption. Replace the words instead.")
        span = (max(marked) + 1 if adds else min(marked), max(marked) + 1)
        correction = Correction(kind, feedback, mistake, span, "" if removes else fix, rating)
        record, versions = self.saved, self.saved.versions()
        lost: list[Correction] = []
        withdrawn = rating in QUALITY and self.given and self.given.rating not in QUALITY
        later = () if withdrawn else record.corrections[self.step :]
        record = replace(record, corrections=(*record.corrections[: self.step - 1], correction))
        for other, meant in zip(later, versions[self.step :], strict=False):
            longer = _followed_by(record, other, meant)
            record, lost = (longer, lost) if longer else (record, [*lost, other])
        self._submit(record, correction)
        self.notice += "".join(map(_not_kept, lost))

    def skip(self) -> None:
        """Go on. Nothing is written, so the photo stays as open, or as answered, as it was."""
        self._go_to_next(self.position + 1)

    def resume(self) -> None:
        """Go to the first photo that is not done."""
        self._go_to_next(0)

    def back(self) -> None:
        """Reopen the last question. What was saved stands until it is changed."""
        self.notice = ""
        if self.step:
            self.step -= 1
        elif self.position:
            self._open(max(0, self._refresh(self.position) - 1))
            self.step = len(self.saved.corrections) if self.saved else 0

    def _submit(self, record: Record, correction: Correction | None = None) -> None:
        try:
            if record != self.saved:
                self.store.save(record, replacing=self.saved)
        except StaleAnswer:
            self._catch_up(correction)
            return
        self.saved = self._answers[self.tasks[self.position].id] = record
        if self.step == len(record.corrections) and record.final_rating in QUALITY:
            self._go_to_next(self.position + 1)
        else:
            self.step, self.notice = self.step + 1, ""

    def _catch_up(self, correction: Correction | None) -> None:
        """Another page has answered since. Its answer stands, and this correction joins it if it can."""
        meant, is_new = self.caption, correction and not self.given
        self._open(self._refresh(self.position))
        self.notice = "You have answered this photo on another page since, and that answer stands. "
        if correction and self.saved and not any(_same_fix(correction, c) for c in self.saved.corrections):
            if self.saved.final_rating in QUALITY:  # a finished answer stays finished
                correction = replace(correction, rating=self.saved.final_rating)
            if is_new and (longer := _followed_by(self.saved, correction, meant)):
                self.store.save(longer, replacing=self.saved)
                self._open(self._refresh(self.position), self.notice + "This correction was added to it.")
            else:
                self.notice += _not_kept(correction)

    def _is_done(self, task: Task) -> bool:
        return task.id in self._answers and self._answers[task.id].final_rating in QUALITY

    def _refresh(self, position: int) -> int:
        """Read what other pages have answered and commands have removed. Returns where `position` now is."""
        present, self._answers = set(self.store.tasks()), self.store.answers_of(self.teacher)
        position = sum(task in present for task in self.tasks[:position])
        self.tasks = [task for task in self.tasks if task in present]
        return position

    def _go_to_next(self, start: int) -> None:
        ahead = range(self._refresh(start), len(self.tasks))
        self._open(next((i for i in ahead if not self._is_done(self.tasks[i])), len(self.tasks)))

    def _open(self, position: int, notice: str = "") -> None:
        """At the task's unanswered question, or else its last."""
        self.position, self.notice = position, notice
        self.saved = saved = self._answers.get(self.task.id) if self.task else None
        self.step = len(saved.corrections) + (saved.final_rating not in QUALITY) if saved else 0


def _followed_by(record: Record, correction: Correction, meant: Phrases) -> Record | None:
    """Add a correction that was made on the caption `meant`, if its words are still there."""
    words = words_of(record.versions()[-1])
    span = moved(correction.marked, words_of(meant), words)
    if span is None or (span == (0, len(words)) and not correction.fix):
        return None
    return replace(record, corrections=(*record.corrections, replace(correction, marked=span)))


def _same_fix(a: Correction, b: Correction) -> bool:
    return (a.marked, tokenize(a.fix)) == (b.marked, tokenize(b.fix))


def _not_kept(correction: Correction) -> str:
    return f"Your correction “{correction.feedback}” no longer fits the caption. Give it again if it holds. "
