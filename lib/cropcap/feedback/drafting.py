"""Greedy decoding of a text that mostly repeats another, in a few passes and not one for each token."""

from typing import Any

import torch


def greedy_by_drafts(model: Any, asked: Any, source: list[int], longest: int) -> tuple[list[int], float]:
    """The tokens that an encoder-decoder writes for one question, and their log-probability.

    Each pass checks the guess that it goes on as `source` does, and keeps as much of that as is right.
    """
    encoded, end = model.get_encoder()(**asked), model.config.eos_token_id
    written: list[int] = []
    total = 0.0
    while end not in written and len(written) < longest:
        draft = _going_on(written, source)
        given = asked["input_ids"].new_tensor([[model.config.decoder_start_token_id, *written, *draft]])
        logits = model(
            encoder_outputs=encoded,
            attention_mask=asked["attention_mask"],
            decoder_input_ids=given,
            use_cache=False,
        ).logits
        log_probs, tokens = torch.log_softmax(logits[0, len(written) :].float(), -1).max(-1)
        for log_prob, token, guess in zip(log_probs.tolist(), tokens.tolist(), [*draft, None], strict=True):
            written.append(token)
            total += log_prob
            if token != guess or token == end:
                break
    return written, total


def _going_on(written: list[int], source: list[int]) -> list[int]:
    """What follows in `source` after the last two tokens written, or else the last one."""
    for tail in (written[-2:], written[-1:]):
        for start in range(len(source)):
            if source[start : start + len(tail)] == tail:
                return source[start + len(tail) :]
    return []
