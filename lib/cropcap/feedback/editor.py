"""A feedback network that also makes the fix: from a caption and a sentence about it, to the right caption.

It is a frozen language model with a small learned change to its matrices (LoRA). It never sees the photo.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cropcap.captioning.flaws import NEEDS_MORE
from cropcap.captioning.phrases import tokenize
from cropcap.core.devices import has_fast_bfloat16, mixed_precision, pick_device
from cropcap.feedback.text_encoder import pretrained_text_model
from cropcap.feedback.words import could_come_from
from cropcap.settings import EditorSettings, Schedule
from cropcap.training import Curve, Job, Logs, Step, fit

Words = tuple[str, ...]

ADAPTED = ("q", "v", "o", "wo")  # T5's names for the matrices that change
UNCLEAR = "unclear"  # what it writes when the sentence gives no fix
MOST_TOKENS, BEAMS = 128, 3
_MADE_UP = ("zorp", "blick", "quib", "fendle", "tarn", "murk")


class Edit(NamedTuple):
    caption: Words
    feedback: str
    corrected: Words  # empty if the sentence does not say what to change


class _LowRank(nn.Sequential):
    def __init__(self, layer: nn.Linear, rank: int) -> None:
        up = nn.Linear(rank, layer.out_features, bias=False)
        super().__init__(nn.Linear(layer.in_features, rank, bias=False), up)
        nn.init.zeros_(up.weight)
        # T5's matrices differ in scale a hundredfold, and each change is in step with its own.
        self.scale = 10 * float(layer.weight[:64].float().std())
        layer.register_forward_hook(self._added)

    def _added(self, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output + self.scale * self(inputs[0])


class Editor(nn.Module):
    def __init__(self, settings: EditorSettings) -> None:
        super().__init__()
        self.tokenizer, self.base = pretrained_text_model(settings.base, "AutoModelForSeq2SeqLM")
        self.base.requires_grad_(False).frozen = True
        layers = [layer for name, layer in self.base.named_modules() if name.rpartition(".")[2] in ADAPTED]
        if has_fast_bfloat16(pick_device()):
            self.base.bfloat16()
        self.changes = nn.ModuleList(_LowRank(layer, settings.rank) for layer in layers)

    def train(self, mode: bool = True) -> "Editor":
        return super().train(False)  # it sees each example once or twice, so dropout would only cost time

    def forward(self, edits: Sequence[Edit]) -> Tensor:
        """The mean loss for each token of the corrected captions."""
        targets = self._encoded([" ".join(edit.corrected) or UNCLEAR for edit in edits])
        labels = targets["input_ids"].masked_fill(targets["attention_mask"] == 0, -100)
        asked = self._encoded([_question(edit.caption, edit.feedback) for edit in edits])
        return self.base(**asked, labels=labels, use_cache=False).loss

    @torch.no_grad()
    def correct(self, captions: Sequence[Words], sentences: Sequence[str]) -> list[Words]:
        """Each corrected caption, or nothing where it cannot tell what is meant."""
        questions = [_question(*pair) for pair in zip(captions, sentences, strict=True)]
        aliases = list(map(self._aliases, questions))
        asked = self._encoded([_renamed(*pair) for pair in zip(questions, aliases, strict=True)])
        longest = 2 * max(map(len, captions)) + 24
        with mixed_precision(pick_device()):
            written = self.base.generate(
                **asked,
                num_beams=BEAMS,
                num_return_sequences=BEAMS,
                max_new_tokens=longest,
                early_stopping=True,
            )
        texts, corrected = self.tokenizer.batch_decode(written, skip_special_tokens=True), []
        for i, (caption, said, names) in enumerate(zip(captions, sentences, aliases, strict=True)):
            back = {alias: word for word, alias in names.items()}
            options = [tokenize(_renamed(text, back)) for text in texts[i * BEAMS : (i + 1) * BEAMS]]
            corrected.append(_first_sound(options, caption, said))
        return corrected

    def _encoded(self, texts: list[str]) -> Any:
        # Few different lengths mean few kernels to compile.
        options = {"padding": True, "pad_to_multiple_of": 4, "truncation": True, "max_length": MOST_TOKENS}
        return self.tokenizer(texts, return_tensors="pt", **options).to(pick_device())

    def _aliases(self, text: str) -> dict[str, str]:
        """A made-up word for each that the tokenizer cannot spell, as in another script."""
        unknown = self.tokenizer.unk_token_id
        words = [word for word in dict.fromkeys(tokenize(text)) if unknown in self.tokenizer.encode(word)]
        return dict(zip(words, _MADE_UP, strict=False))


def _question(caption: Words, feedback: str) -> str:
    return f"Caption: {' '.join(caption)}. Feedback: {' '.join(feedback.lower().split())} New caption:"


def _renamed(text: str, names: dict[str, str]) -> str:
    for name in sorted(names, key=len, reverse=True):
        text = re.sub(re.escape(name), names[name], text)
    return text


def _first_sound(options: Sequence[Words], caption: Words, feedback: str) -> Words:
    """The likeliest that invents nothing: each of its words is from the caption or the sentence."""
    sources = (*caption, *tokenize(feedback))
    for words in options:
        if words in ((), (UNCLEAR,), caption):
            break
        if words[-1] not in NEEDS_MORE and all(could_come_from(word, sources) for word in words):
            return words
    return ()


def train_editor(editor: Editor, edits: Sequence[Edit], schedule: Schedule, job: Job) -> Curve:
    """A batch is of edits of one length, so that little of it is padding."""
    ordered = sorted(edits, key=lambda edit: len(_question(edit.caption, edit.feedback)))

    def loss(step: Step) -> Logs:
        batches = max(1, len(ordered) // step.batch)
        chosen = int(Step(step.number, step.first // step.batch, 1, step.seed).sample(batches))
        return {"loss": editor(ordered[chosen * step.batch : (chosen + 1) * step.batch])}

    return fit(editor, loss, schedule, job)
