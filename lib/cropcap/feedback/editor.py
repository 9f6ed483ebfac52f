"""A feedback network that also makes the fix: from a caption and a sentence about it, to the right caption.

It is a frozen language model with a small learned change to its matrices (LoRA). It never sees the photo.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cropcap.captioning.flaws import NEEDS_MORE
from cropcap.captioning.phrases import Words, tokenize
from cropcap.core.devices import has_fast_bfloat16, mixed_precision, pick_device
from cropcap.data.pretrained import pretrained_with_tokenizer
from cropcap.feedback.drafting import greedy_by_drafts
from cropcap.feedback.restoring import with_the_rest
from cropcap.feedback.words import could_come_from, is_content, stem
from cropcap.settings import EditorSettings, Schedule
from cropcap.training import Curve, Job, Logs, Step, fit

ADAPTED = ("q", "v", "o", "wo")  # T5's names for the matrices that change
UNCLEAR = "unclear"  # what it writes when the sentence gives no fix
MOST_TOKENS, BEAMS = 128, 5
# In log-probability: for giving up, for changing nothing, and for each word that goes unasked.
UNCLEAR_COST, COPY_COST, LOSS_COST = 1.0, 4.0, 0.5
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
        self.hook = layer.register_forward_hook(self._added)

    def _added(self, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output + self.scale * self(inputs[0])


class Editor(nn.Module):
    def __init__(self, settings: EditorSettings) -> None:
        super().__init__()
        self.tokenizer, self.base = pretrained_with_tokenizer(settings.base, "AutoModelForSeq2SeqLM")
        self.base.requires_grad_(False).frozen = True
        self.layers = [part for name, part in self.base.named_modules() if name.split(".")[-1] in ADAPTED]
        if has_fast_bfloat16(pick_device()):
            self.base.bfloat16()
        self.changes: Any = nn.ModuleList(_LowRank(layer, settings.rank) for layer in self.layers)

    @torch.no_grad()
    def merged(self) -> "Editor":
        """Add each change into its matrix, for speed. After this it can neither be trained nor saved."""
        for layer, change in zip(self.layers, self.changes, strict=True):
            down, up = change.parameters()
            layer.weight.copy_(layer.weight + change.scale * up @ down)
            change.hook.remove()
        return self

    def train(self, mode: bool = True) -> "Editor":
        return super().train(False)  # it sees each example once or twice, so dropout would only cost time

    def forward(self, edits: Sequence[Edit]) -> Tensor:
        """The mean loss for each token of the corrected captions."""
        targets = self._encoded([" ".join(edit.corrected) or UNCLEAR for edit in edits])
        labels = targets["input_ids"].masked_fill(targets["attention_mask"] == 0, -100)
        asked = self._encoded([_question(edit.caption, edit.feedback) for edit in edits])
        return self.base(**asked, labels=labels, use_cache=False).loss

    @torch.no_grad()
    def correct(self, caption: Words, feedback: str) -> Words:
        """The corrected caption, or nothing if it cannot tell what is meant."""
        question, said = _question(caption, feedback), tokenize(feedback)
        names = self._aliases(question)
        asked, longest = self._encoded([_renamed(question, names)]), 2 * len(caption) + 24

        def rated(tokens: Any, log_prob: float) -> tuple[float, Words]:
            text = self.tokenizer.decode(tokens, skip_special_tokens=True)
            words = tokenize(_renamed(text, {alias: word for word, alias in names.items()}))
            return _rated(words, log_prob, caption, said)

        with mixed_precision(pick_device()):
            source = self.tokenizer.encode(_renamed(" ".join(caption), names))
            tokens, log_prob = greedy_by_drafts(self.base, asked, source, longest)
            score, best = rated(tokens, log_prob)
            if math.exp(score) < 1 - math.exp(log_prob):  # another wording could be better
                score, best = max(rated(*option) for option in self._beams(asked, longest))
        return with_the_rest(caption, best, said) if best else ()

    def _beams(self, asked: Any, longest: int) -> Iterator[tuple[Tensor, float]]:
        written = self.base.generate(
            **asked,
            num_beams=BEAMS,
            num_return_sequences=BEAMS,
            max_new_tokens=longest,
            early_stopping=False,  # or short beams that end first would crowd out the best
            length_penalty=0.0,
            output_scores=True,
            return_dict_in_generate=True,
        )
        return zip(written.sequences, written.sequences_scores.tolist(), strict=True)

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


def _rated(words: Words, log_prob: float, caption: Words, said: Words) -> tuple[float, Words]:
    """An answer's score, and the answer. None may invent: each word is from the caption or the sentence."""
    if words in ((), (UNCLEAR,), caption):
        return log_prob - (COPY_COST if words == caption else UNCLEAR_COST), ()
    if words[-1] in NEEDS_MORE or not all(could_come_from(word, caption + said) for word in words):
        return -math.inf, ()
    lost = set(map(stem, filter(is_content, caption))) - set(map(stem, words + said))
    return log_prob - LOSS_COST * len(lost), words


def train_editor(editor: Editor, edits: Sequence[Edit], schedule: Schedule, job: Job) -> Curve:
    """A batch is of edits of one length, so that little of it is padding."""
    ordered = sorted(edits, key=lambda edit: len(_question(edit.caption, edit.feedback)))

    def loss(step: Step) -> Logs:
        batches = max(1, len(ordered) // step.batch)
        chosen = int(Step(step.number, step.first // step.batch, 1, step.seed).sample(batches))
        return {"loss": editor(ordered[chosen * step.batch : (chosen + 1) * step.batch])}

    return fit(editor, loss, schedule, job)
