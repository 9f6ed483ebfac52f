import pytest
import torch

from cropcap.captioning.phrases import chunk, tokenize
from cropcap.captioning.scst import Lesson, guided_places, self_critical_loss, sentence_reward
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.core.devices import pick_device
from cropcap.feedback.fbn import CORRECT, NOT_RELEVANT, WRONG
from cropcap.feedback.record import Correction, CorrectionType, MistakeType, Rating, Record
from cropcap.feedback.rewards import feedback_reward, feedback_scores, with_feedback

VOCABULARY = Vocabulary(tokenize("a dog cat runs on the grass sand"))
FIRST = torch.tensor([0])


def encode(*texts):
    return VOCABULARY.encode([chunk(tokenize(text)) for text in texts], 4, 4).to(pick_device())


def reward_of(text, reference, quality=1.0):
    words = tokenize(reference)
    return sentence_reward(VOCABULARY, [Lesson(0, words, [words], quality)])(FIRST, encode(text))[0].tolist()


def test_sentence_reward_on_paper():
    # With the end token: 6/7 words, 4/6 pairs, 3/5 triples and 2/4 quadruples match.
    products = torch.tensor([6 / 7, 4 / 6, 3 / 5, 2 / 4]).cumprod(0)
    bleu = products ** (1 / torch.arange(1, 5))
    expected = 0.6 * (0.5 * bleu[0] + 0.5 * bleu[1] + bleu[2] + bleu[3]).item()
    assert reward_of("a dog runs on the sand", "a dog runs on the grass", 0.6) == pytest.approx(
        [expected] * 4
    )


def test_the_unknown_token_earns_nothing_for_a_rare_word():
    reference = "a dog runs on the tundra"
    assert reward_of("a dog runs on the steppe", reference) == reward_of("a dog runs on the sand", reference)


def test_annealing_frees_the_last_phrases_first():
    guides = encode("a dog runs on the grass", "a dog")
    assert [guided_places(guides, free).tolist() for free in range(5)] == [
        [4, 2],
        [2, 0],
        [1, 0],
        [0, 0],
        [0, 0],
    ]


def test_loss_weights_guided_phrases_by_one_and_the_rest_by_their_advantage():
    log_probs = torch.tensor([[-1.0, -2.0, -3.0]], requires_grad=True)
    loss = self_critical_loss(log_probs, torch.tensor([[5.0, 1.5, 0.2]]), torch.ones(1, 3), torch.tensor([1]))
    assert loss.item() == pytest.approx(1 + 0.5 * 2 - 0.8 * 3)
    loss.backward()
    assert log_probs.grad[0].tolist() == pytest.approx([-1, -0.5, 0.8])


def test_feedback_sentences_add_up_and_absent_ones_count_for_nothing():
    classes = torch.tensor([[[CORRECT, WRONG, WRONG], [NOT_RELEVANT, WRONG, WRONG], [WRONG, WRONG, WRONG]]])
    scores = feedback_scores(
        classes, torch.tensor([[True, True, False]]), torch.tensor([[True, True, False]])
    )
    assert scores.tolist() == [[1, -2, 0]]


class DislikesSand:
    """A feedback network that calls a phrase with "grass" correct and one with "sand" wrong."""

    def read(self, remarks, vocabulary):
        return self.judge

    def judge(self, captions, index):
        grass, sand = ((captions.words == word).any(-1) for word in VOCABULARY.ids(["grass", "sand"]))
        return torch.stack([grass, sand, ~grass & ~sand], -1).float()


@pytest.mark.parametrize(
    ("sampled", "greedy", "advantages"),
    [
        ("a dog runs on the grass", "a dog runs on the sand", [0, 0, 0.6, 0]),
        ("a dog runs", "a dog runs on the sand", [0, 0, 0.3, 0]),  # stopping beats a wrong phrase
        ("a dog runs", "a dog runs on the grass", [0, 0, -0.3, 0]),  # and loses to a correct one
        ("a dog runs on the sand", "a dog", [0, 0, -0.3, 0]),  # an extra phrase is measured against f = 0
        ("a dog on the grass", "a dog runs on the grass", [0, 0.3, -0.3, 0]),  # by position, not by wording
    ],
)
def test_phrases_pair_by_position(sampled, greedy, advantages):
    fix = Correction(CorrectionType.REPLACE, "grass", MistakeType.OBJECT, (0, 1), "grass", Rating.PERFECT)
    record = Record("photo", chunk(["sand"]), Rating.MINOR_ERRORS, (fix,), "test")
    reward = with_feedback(
        lambda index, captions: 0, feedback_reward(DislikesSand(), VOCABULARY, [record]), 0.3
    )
    log_probs = torch.zeros(1, 4, requires_grad=True)
    rewards = (reward(FIRST, encode(text)).cpu() for text in (sampled, greedy))
    self_critical_loss(log_probs, *rewards, guided=FIRST).backward()
    assert (-log_probs.grad[0]).tolist() == pytest.approx(advantages)


def test_a_photo_without_feedback_gets_the_sentence_reward_alone():
    record = Record("photo", chunk(["sand"]), Rating.PERFECT, (), "test")
    reward = with_feedback(
        lambda index, captions: 2.0, feedback_reward(DislikesSand(), VOCABULARY, [record]), 0.3
    )
    assert reward(FIRST, encode("a dog on the sand")).tolist() == [[2.0] * 4]
