"""The per-phrase reward that the feedback network gives to a sampled caption."""

from collections.abc import Sequence

import torch
from torch import Tensor

from cropcap.captioning.metrics import lengths
from cropcap.captioning.phrases import tokenize
from cropcap.captioning.scst import Reward
from cropcap.captioning.vocabulary import Captions
from cropcap.devices import pick_device
from cropcap.feedback.network import CORRECT, MISTAKE_TYPES, WRONG, FeedbackNetwork
from cropcap.feedback.record import Record


def feedback_scores(classes: Tensor, has_feedback: Tensor, has_phrase: Tensor) -> Tensor:
    """f for each phrase: +1 from each sentence that calls it correct, and -1 from each that calls it wrong.

    classes [B, F, P], has_feedback [B, F], has_phrase [B, P] -> [B, P].
    """
    votes = (classes == CORRECT).float() - (classes == WRONG).float()
    return (votes * has_feedback[..., None]).sum(1) * has_phrase


def with_feedback(
    sentence_reward: Reward, network: FeedbackNetwork, records: Sequence[Record], weight: float
) -> Reward:
    """r_p = r + lambda_f * f. `records` has, for each lesson, the record of its photo."""
    said = [[tokenize(correction.feedback) for correction in record.corrections] for record in records]
    feedback = network.vocabulary.encode_sentences(said).to(pick_device())  # [lessons, F, L]
    kinds = [[MISTAKE_TYPES.index(c.mistake_type) for c in record.corrections] for record in records]
    mistake_types = torch.tensor(
        [row + [0] * (feedback.shape[1] - len(row)) for row in kinds], device=pick_device()
    )

    def reward(index: Tensor, captions: Captions) -> Tensor:
        classes = network(captions, feedback[index], mistake_types[index]).argmax(-1)
        scores = feedback_scores(classes, lengths(feedback[index]) > 0, captions.has_phrase)
        return sentence_reward(index, captions) + weight * scores

    return reward
