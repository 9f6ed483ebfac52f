"""The paper's two-round form, as one widget for notebooks and for Voilà. form.js draws its `screen`."""

import base64
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from cropcap.answers.questionnaire import Questionnaire
from cropcap.answers.store import Store, name_key
from cropcap.answers.suggestions import corrected_by, correction_between
from cropcap.captioning.phrases import tokenize, words_of
from cropcap.core.errors import CropcapError
from cropcap.feedback.record import QUALITY, Correction, CorrectionType, MistakeType, Rating
from cropcap.loading.feedback_networks import open_editor
from cropcap.widgets.page_parts import with_shared

_CHOICES: dict[str, dict[Any, str]] = {
    "kind": {
        CorrectionType.REPLACE: "replace some words",
        CorrectionType.MISSING: "add something missing",
        CorrectionType.REMOVE: "remove some words",
    },
    "mistake": {kind: kind for kind in MistakeType},
    "rating": {rating: rating for rating in Rating},
}


class FeedbackForm(anywidget.AnyWidget):
    """Asks about the store's tasks, or only those in `task_ids`. With no `teacher`, it asks for a name."""

    _esm = with_shared(Path(__file__).with_suffix(".js"))
    _css = with_shared(Path(__file__).with_suffix(".css"))
    screen: Any = traitlets.Dict({"number": 0, "page": "name"}).tag(sync=True)

    def __init__(self, store: Store, task_ids: Iterable[int] | None = None, teacher: str = "") -> None:
        super().__init__()
        tasks = {task.id: task for task in store.tasks()}
        wanted = dict.fromkeys(tasks if task_ids is None else task_ids)
        self._store, self._tasks = store, [tasks[i] for i in wanted if i in tasks]
        self.on_msg(self._reply)
        if teacher:
            self.act(0, "start", {"name": teacher})

    def __repr__(self) -> str:
        return "The feedback form. Run this cell to open it."

    def act(self, number: int, action: str, answer: dict[str, Any]) -> None:
        """A click on screen `number`. One that arrives after that screen has gone does nothing."""
        if number != self.screen["number"]:
            return
        if action == "suggest":
            self.send({"suggestion": self._suggestion(answer), "for": answer})
            return
        suggestion: dict[str, Any] = {}
        if action == "start":
            if not name_key(answer["name"]):
                raise CropcapError("Type a name. It keeps your answers apart from other people's.")
            self.questions = Questionnaire(self._store, self._tasks, answer["name"].strip())
        elif action == "submit":
            suggestion = self._submit(answer)
        else:
            {"back": self.questions.back, "skip": self.questions.skip, "resume": self.questions.resume}[
                action
            ]()
        screen: dict[str, Any] = {"number": number + 1} | self._describe()
        if suggestion:
            screen |= {"notice": suggestion.pop("problem", ""), "answer": screen["answer"] | suggestion}
        self.screen = screen

    def _reply(self, _: Any, message: dict[str, Any], __: Any) -> None:
        """Every message gets a reply, so that the page can tell when the server is gone."""
        try:
            if message:
                self.act(**message)
            self.send({})
        except CropcapError as error:  # what was typed stays in the form
            self.send({"problem": str(error)})

    def _suggestion(self, answer: dict[str, Any]) -> dict[str, Any]:
        """Round two's answers, from the sentence or from a caption that was typed out."""
        old, feedback = words_of(self.questions.caption), answer["feedback"]
        if "typed" in answer:
            if (new := tokenize(answer["typed"])) == old:
                raise CropcapError("That is the caption as it was. Change it, or go back and rate it.")
        else:
            self.send({"busy": True})  # the first sentence loads a language model
            new = corrected_by(open_editor, old, feedback)
        given = _as_answer(correction_between(old, new, feedback if tokenize(feedback) else "none"))
        return given | {"feedback": feedback}

    def _submit(self, answer: dict[str, Any]) -> dict[str, Any]:
        """Returns what the next screen opens with, if a sentence came with round one."""
        if "typed" in answer:
            answer = answer | {key: self._suggestion(answer)[key] for key in ("kind", "marked", "fix")}
        kind, mistake, rating = (
            next((choice for choice in _CHOICES[name] if choice == answer.get(name)), None)
            for name in ("kind", "mistake", "rating")
        )
        if self.questions.step:
            self.questions.correct(kind, answer["feedback"], mistake, answer["marked"], answer["fix"], rating)
            return {}
        is_criticised = tokenize(answer.get("feedback", "")) and rating not in QUALITY
        self.questions.rate(rating or (Rating.MINOR_ERRORS if is_criticised else None))
        if not is_criticised or not self.questions.step or self.questions.given or self.questions.notice:
            return {}
        try:
            return self._suggestion(answer)
        except CropcapError as error:  # the sentence stays, and the rest can be given by hand
            return {"feedback": answer["feedback"], "problem": str(error)}

    def _describe(self) -> dict[str, Any]:
        questions, saved = self.questions, self.questions.saved
        screen = {"done": questions.done, "total": len(questions.tasks), "notice": questions.notice}
        screen |= {"first": not (questions.position or questions.step)}
        if questions.task is None:
            return screen | {"page": "end"}
        answer: dict[str, Any] = {"feedback": "", "fix": "", "marked": []}
        if given := questions.given:
            answer = _as_answer(given)
        elif saved and not questions.step:
            answer["rating"] = saved.rating
        return screen | {
            "page": "correct" if questions.step else "rate",
            "photo": base64.b64encode(self._store.jpeg(questions.task.photo)).decode(),
            "words": words_of(questions.caption),
            "choices": _CHOICES,
            "answer": answer,
            "saved": bool(given),
            "later": len(saved.corrections[questions.step :]) if saved else 0,
        }


def _as_answer(correction: Correction) -> dict[str, Any]:
    start, end = correction.marked  # something missing is shown by the word before it
    return {
        "feedback": correction.feedback,
        "fix": correction.fix,
        "marked": [*range(min(start, end - 1), end)],
        "kind": correction.correction_type,
        "mistake": correction.mistake_type,
        "rating": correction.rating,
    }
