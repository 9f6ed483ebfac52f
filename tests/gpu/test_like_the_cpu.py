"""Every model, environment, decoder and reward gives on the GPU what it gives on the CPU."""

import unittest
from copy import deepcopy
from dataclasses import replace

import torch

from cropcap.captioning import metrics
from cropcap.captioning.decoding import decode
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.scst import guided_places, self_critical_loss
from cropcap.captioning.show_attend_tell import ShowAttendTell
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.core.devices import pick_device
from cropcap.cropping.a2c import actor_critic_loss, n_step_returns
from cropcap.cropping.agent import Agent
from cropcap.cropping.episodes import first_state, rewards_of, roll_out
from cropcap.cropping.forecast import Forecaster
from cropcap.cropping.forecast_reader import ForecastReader
from cropcap.cropping.methods import Opinion
from cropcap.cropping.readers import MapReader, PixelReader
from cropcap.cropping.scorer import Scorer
from cropcap.cropping.subjects import SubjectFinder
from cropcap.feedback.fbn import FeedbackNetwork
from cropcap.profiles import SMOKE


def assert_like_the_cpu(compute, models):
    device = pick_device()
    expected = compute(torch.device("cpu"), *models)
    # cuDNN would otherwise round float32 to ten bits, which is enough to change a greedy choice.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        result = compute(device, *(deepcopy(model).to(device) for model in models))
    for ours, theirs in zip(result, expected, strict=True):
        assert ours.device == device
        torch.testing.assert_close(ours.cpu(), theirs, atol=1e-2, rtol=1e-2)


def compare_an_actor_critic_update(pixels):
    torch.manual_seed(0)
    spec = SMOKE.vfn.backbone
    reader = PixelReader(replace(SMOKE.vfn, tune_backbone=True), 16) if pixels else MapReader(spec, 8, 16)
    views = 255 * torch.rand(4, 48, 48, 3) if pixels else torch.rand(4, 6, 6, 8)

    def compute(device, agent, scorer):
        batch = views.to(device)
        rollout, _ = roll_out(agent, agent.look(batch), first_state(4, 16, device), 3, 50, "greedy")
        rewards = rewards_of(
            rollout, scorer(batch, rollout.windows / 20), batch.new_ones(4), SMOKE.agent.reward
        )
        returns = n_step_returns(rewards.detach(), batch.new_zeros(4), 0.99)
        return rollout.boxes, actor_critic_loss(rollout, returns, 0.05, 0.5)["loss"]

    assert_like_the_cpu(compute, [Agent(reader, SMOKE.agent), Scorer(reader)])


def compare_decoding_rewards_and_a_self_critical_update(architecture):
    torch.manual_seed(0)
    vocabulary, maps, references = (
        Vocabulary("abcdef"),
        torch.rand(4, 3, 3, 8),
        torch.randint(4, 10, (4, 2, 6)),
    )

    def compute(device, model, network):
        memory, truth = model.attention.remember(maps.to(device)), references.to(device)
        guide, _ = decode(model, memory, beams=2, proper=True)
        guided = guided_places(guide, 1)
        assert decode(model, memory, sample=True, prefix=(guide, guided))[0].words.device.type == device.type
        bleu = metrics.weighted_bleu(metrics.bleu_counts(metrics.with_end(guide.sentences()), truth).float())
        logits = network(guide, truth[:, 0], torch.eye(4, 6, device=device))
        loss = self_critical_loss(model(memory, guide)[0], logits[..., 0], bleu[:, None], guided)
        return guide.words, metrics.CiderD(truth)(guide.sentences(), truth), loss

    models = (
        architecture(vocabulary, 8, SMOKE.captioner).eval(),
        FeedbackNetwork(vocabulary, SMOKE.fbn).eval(),
    )
    assert_like_the_cpu(compute, models)


@unittest.skipIf(pick_device().type == "cpu", "needs a GPU")
class LikeTheCpu(unittest.TestCase):
    def test_an_agent_on_the_map(self):
        compare_an_actor_critic_update(pixels=False)

    def test_an_agent_on_pixels(self):
        compare_an_actor_critic_update(pixels=True)

    def test_the_phrase_captioner(self):
        compare_decoding_rewards_and_a_self_critical_update(PhraseCaptioner)

    def test_show_attend_tell(self):
        compare_decoding_rewards_and_a_self_critical_update(ShowAttendTell)

    def test_a_forecast_its_search_and_its_reader(self):
        torch.manual_seed(0)
        maps, forecaster = torch.rand(2, 6, 6, 8), Forecaster(SMOKE.forecast, 6, 8).eval()

        def compute(device, forecaster, reader, finder):
            aspects = torch.ones(2, device=device)
            forecast = forecaster(maps.to(device), aspects)
            boxes = Opinion(forecast.score).crops(aspects, 2 * aspects, top=2)
            cuts = finder.of_components(maps.to(device)).chance_of_cutting(boxes)
            return forecast.score(boxes), reader(forecast.packed(), forecast.guesses), cuts

        assert_like_the_cpu(
            compute, [forecaster, ForecastReader(forecaster, 16), SubjectFinder(SMOKE.subjects, 8).eval()]
        )
