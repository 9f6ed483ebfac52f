"""The paper's two-round form, as one widget for notebooks and for Voilà."""

import html
from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets as widgets

from cropcap.answers.questionnaire import Questionnaire
from cropcap.answers.store import Store
from cropcap.captioning.phrases import sentence, words_of
from cropcap.core.errors import CropcapError
from cropcap.feedback.record import CorrectionType, MistakeType, Rating

_CORRECTIONS = {
    "replace some words": CorrectionType.REPLACE,
    "add something missing": CorrectionType.MISSING,
    "remove some words": CorrectionType.REMOVE,
}


class FeedbackForm(widgets.VBox):
    """Asks about the store's tasks, or only those in `task_ids`. With no `teacher`, it asks for a name."""

    def __init__(self, store: Store, task_ids: Iterable[int] | None = None, teacher: str = "") -> None:
        super().__init__(layout={"max_width": "980px"})
        tasks = {task.id: task for task in store.tasks()}
        self._store, self._tasks = (
            store,
            [tasks[i] for i in dict.fromkeys(tasks if task_ids is None else task_ids)],
        )
        self.problem = widgets.HTML()
        self.name = widgets.Text(teacher, placeholder="Your name")
        self.rating = _choice({rating.value: rating for rating in Rating})
        self.kind, self.mistake = _choice(_CORRECTIONS), _choice({kind.value: kind for kind in MistakeType})
        self.feedback = widgets.Textarea(placeholder="That is a cat, not a dog.", layout={"width": "95%"})
        self.fix = widgets.Text(placeholder="The right words", layout={"width": "95%"})
        self.words: list[widgets.ToggleButton] = []  # the first stands for the caption's start
        self.submit = self._button("Submit", self._submit, button_style="primary")
        self.back = self._button("Back", lambda: self.questions.back())
        self.skip = self._button("Skip", lambda: self.questions.skip())
        self.start = self._button("Start", self._start, button_style="primary")
        self.kind.observe(self._fit_to_kind, "value")
        intro = widgets.HTML(
            "<h3>Teach the captioner</h3>Give the same name next time to go on where you left off."
        )
        self.children = [intro, widgets.HBox([self.name, self.start]), self.problem]
        if teacher:
            self.start.click()

    def _button(self, label: str, action: Callable[[], None], **style: Any) -> widgets.Button:
        def attempt(_: Any) -> None:
            try:
                action()
                self._draw()
            except CropcapError as error:  # what was typed stays in the form
                self.problem.value = f'<b role="alert" style="color:#c92a2a">{html.escape(str(error))}</b>'

        button = widgets.Button(description=label, **style)
        button.on_click(attempt)
        return button

    def _start(self) -> None:
        if not self.name.value.strip():
            raise CropcapError("Type a name. It keeps your answers apart from other people's.")
        self.questions = Questionnaire(self._store, self._tasks, self.name.value.strip())

    def _submit(self) -> None:
        if self.questions.task is None:  # the second click of a double click
            return
        if self.questions.record is None:
            self.questions.rate(self.rating.value)
            return
        marked = [position for position, word in enumerate(self.words, start=-1) if word.value]
        self.questions.correct(
            self.kind.value,
            self.feedback.value,
            self.mistake.value,
            marked,
            self.fix.value,
            self.rating.value,
        )

    def _draw(self) -> None:
        questions, total, self.problem.value = self.questions, len(self._tasks), ""
        bar = widgets.IntProgress(questions.done, max=total)
        progress = widgets.HBox([bar, widgets.HTML(f"{questions.done} of {total} done")])
        self.back.disabled = questions.position == 0 and questions.record is None
        if questions.task is None:
            self.children = [progress, widgets.HTML("<h3>All done</h3>Your answers are saved."), self.back]
            return
        photo = widgets.Image(
            value=self._store.jpeg(questions.task.photo),
            format="jpeg",
            layout={
                "max_width": "400px",
                "max_height": "400px",
                "object_fit": "contain",
                "margin": "0 20px 0 0",
            },
        )
        caption = widgets.HTML(f"<h3>{html.escape(sentence(questions.caption))}</h3>")
        asked = self._round_two() if questions.record else self._round_one()
        buttons = widgets.HBox([self.back, self.skip, self.submit])
        panel = widgets.VBox([caption, *asked, self.problem, buttons], layout={"flex": "1 1 460px"})
        self.children = [
            progress,
            widgets.HBox([photo, panel], layout={"flex_flow": "wrap", "align_items": "flex-start"}),
        ]

    def _round_one(self) -> list[widgets.Widget]:
        self.rating.value = self.questions.earlier.rating if self.questions.earlier else None
        return [_asked("How good is this caption?", self.rating)]

    def _round_two(self) -> list[widgets.Widget]:
        labels, undone = ["(start)", *words_of(self.questions.caption)], self.questions.undone
        self.words = [widgets.ToggleButton(description=label, layout={"width": "auto"}) for label in labels]
        for word in self.words:
            word.observe(_highlight, "value")
        self.kind.value, self.mistake.value = (
            (undone.correction_type, undone.mistake_type) if undone else (None, None)
        )
        self.feedback.value, self.fix.value = (undone.feedback, undone.fix) if undone else ("", "")
        self.rating.value = undone.rating if undone else None
        if undone:
            start, end = undone.marked
            for word in self.words[min(start + 1, end) : end + 1]:
                word.value = True
        self._fit_to_kind()
        return [
            _asked("1. Take one mistake. What does it need?", self.kind),
            _asked("2. Say what is wrong, in a sentence.", self.feedback),
            _asked("3. What type of mistake is it?", self.mistake),
            _asked(
                "4. Click the wrong words, or the word that a missing part follows.",
                widgets.HBox(self.words, layout={"flex_flow": "wrap"}),
            ),
            _asked("5. What should stand there?", self.fix),
            _asked("6. How good is the caption now? Errors get another turn.", self.rating),
        ]

    def _fit_to_kind(self, _: Any = None) -> None:
        self.fix.disabled = self.kind.value is CorrectionType.REMOVE
        if self.words:
            adds = self.kind.value is CorrectionType.MISSING
            self.words[0].layout.display, self.words[0].value = (
                (None, self.words[0].value) if adds else ("none", False)
            )


def _choice(options: dict[str, Any]) -> widgets.ToggleButtons:
    return widgets.ToggleButtons(options=options, value=None, style={"button_width": "auto"})


def _highlight(change: Any) -> None:
    change.owner.button_style = "warning" if change.new else ""


def _asked(question: str, answer: widgets.Widget) -> widgets.VBox:
    return widgets.VBox([widgets.HTML(f"<b>{question}</b>"), answer])
