"""The per-phrase reward that the feedback network gives to a sampled caption."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from cropcap.captioning.scst import Reward
from cropcap.captioning.vocabulary import Captions, Vocabulary
from cropcap.core.devices import pick_device, rows_worth_computing
from cropcap.feedback.fbn import CORRECT, NOT_RELEVANT, WRONG, Remark
from cropcap.feedback.fbn_training import Network
from cropcap.feedback.record import Record


def feedback_scores(classes: Tensor, has_feedback: Tensor, has_phrase: Tensor) -> Tensor:
    """f for each phrase: +1 from each sentence that calls it correct, and -1 from each that calls it wrong.

    classes [B, F, P], has_feedback [B, F], has_phrase [B, P] -> [B, P].
    """
    votes = (classes == CORRECT).float() - (classes == WRONG).float()
    return (votes * has_feedback[..., None]).sum(1) * has_phrase


def feedback_reward(network: Network, vocabulary: Vocabulary, records: Sequence[Record]) -> Reward:
    """f, for captions numbered in `vocabulary`. `records` has, for each lesson, the record of its photo."""
    remarks = [Remark(c.feedback, c.mistake_type) for record in records for c in record.corrections]
    judge = network.read([*remarks, Remark("none", None)], vocabulary)  # the last stands in for padding
    counts = [len(record.corrections) for record in records]
    first, total = torch.tensor([list(accumulate([0, *counts[:-1]])), counts], device=pick_device())[
        ..., None
    ]
    slots = torch.arange(max(1, *counts), device=first.device)
    remark_numbers = (first + slots).where(slots < total, len(remarks))  # [lessons, F]

    def reward(index: Tensor, captions: Captions) -> Tensor:
        numbers = remark_numbers[index]
        has_feedback = numbers < len(remarks)
        classes = captions.labels.new_full((numbers.numel(), captions.labels.shape[1]), NOT_RELEVANT)
        if len(rows := rows_worth_computing(has_feedback.flatten())):
            classes[rows] = judge(captions[rows // len(slots)], numbers.flatten()[rows]).argmax(-1)
        return feedback_scores(classes.unflatten(0, numbers.shape), has_feedback, captions.has_phrase)

    return reward


def with_feedback(sentence_reward: Reward, feedback: Reward, weight: float) -> Reward:
    """r_p = r + lambda_f * f."""
    return lambda index, captions: sentence_reward(index, captions) + weight * feedback(index, captions)
