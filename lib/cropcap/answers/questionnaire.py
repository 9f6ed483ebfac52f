"""One teacher's way through the two-round form. `form` draws it."""

from collections.abc import Sequence
from dataclasses import replace

from cropcap.answers.store import Answer, Store, Task
from cropcap.captioning.phrases import Phrases, tokenize, words_of
from cropcap.core.errors import CropcapError
from cropcap.feedback.record import QUALITY, Correction, CorrectionType, MistakeType, Rating, Record

LONGEST_FEEDBACK, LONGEST_FIX = 2000, 20  # characters; words


class Questionnaire:
    """It opens where this teacher left off. Every answer is saved before the next question is asked."""

    position: int
    record: Record | None  # what round two adds to; None asks round one

    def __init__(self, store: Store, tasks: Sequence[Task], teacher: str) -> None:
        self.store, self.tasks, self.teacher = store, tasks, teacher
        self.answers = {task: answer for (task, name), answer in store.answers().items() if name == teacher}
        self.undone: Correction | None = None  # what Back took off, to be offered again
        self._go_to_next(0)

    @property
    def task(self) -> Task | None:
        return self.tasks[self.position] if self.position < len(self.tasks) else None

    @property
    def caption(self) -> Phrases:
        """As the corrections so far have left it."""
        return self.record.versions()[-1] if self.record else self.tasks[self.position].caption

    @property
    def earlier(self) -> Record | None:
        """What is saved for this task."""
        return self.answers.get(self.tasks[self.position].id, Answer(None, False)).record

    @property
    def done(self) -> int:
        return sum(map(self._is_done, self.tasks))

    def rate(self, rating: Rating | None) -> None:
        """Round one."""
        if rating is None:
            raise CropcapError("Choose a rating.")
        task = self.tasks[self.position]
        self._save(Record(task.photo, task.caption, rating, (), self.teacher))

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
        assert kind and mistake and rating and self.record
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
        self._save(replace(self.record, corrections=(*self.record.corrections, correction)))

    def skip(self) -> None:
        """Go on. Whatever was saved for this photo stays."""
        if not self._is_done(task := self.tasks[self.position]):
            self.store.save(task, self.teacher, self.earlier, skipped=True)
            self.answers[task.id] = Answer(self.earlier, True)
        self._go_to_next(self.position + 1)

    def back(self) -> None:
        """Reopen the last question. Its saved answer stands until another is submitted."""
        if self.record is None and self.position:
            self.position -= 1
            self.record = self.earlier
        self.undone = self.record.corrections[-1] if self.record and self.record.corrections else None
        self.record = (
            replace(self.record, corrections=self.record.corrections[:-1])
            if self.record and self.undone
            else None
        )

    def _save(self, record: Record) -> None:
        task = self.tasks[self.position]
        self.store.save(task, self.teacher, record)
        self.answers[task.id], self.record, self.undone = Answer(record, False), record, None
        if record.final_rating in QUALITY:
            self._go_to_next(self.position + 1)

    def _is_done(self, task: Task) -> bool:
        record, skipped = self.answers.get(task.id, Answer(None, False))
        return skipped or (record is not None and record.final_rating in QUALITY)

    def _go_to_next(self, start: int) -> None:
        open_tasks = (i for i in range(start, len(self.tasks)) if not self._is_done(self.tasks[i]))
        self.position = next(open_tasks, len(self.tasks))
        self.record = self.earlier if self.task else None
        self.undone = None
