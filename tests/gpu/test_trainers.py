"""Each trainer learns the drawn scenes from a random backbone, on whichever device and processes there are.

The captions are split and criticised by rule, so neither the chunker nor the simulated teacher is needed.
"""

import random
import tempfile
import unittest
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import torch
from watching import watched_steps

from cropcap.captioning.decoding import caption_all, write_captions
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import Phrase, tokenize, words_of
from cropcap.captioning.scst import lessons_from, sentence_reward, train_scst
from cropcap.core.devices import pick_device
from cropcap.core.processes import leave
from cropcap.cropping.distil import random_windows, rank_correlation
from cropcap.cropping.episodes import play
from cropcap.cropping.forecast import Forecaster
from cropcap.cropping.forecast_training import train_forecaster
from cropcap.cropping.methods import by_forecast
from cropcap.cropping.scorer import score_windows
from cropcap.data.demo import scene_of
from cropcap.data.examples import aspects_of, photos_of
from cropcap.data.features import feature_maps
from cropcap.data.scenes import COLOURS, GROUNDS
from cropcap.experiments.captioning.evaluation import reference_words
from cropcap.experiments.captioning.stages import caption_maps, trained_captioner
from cropcap.experiments.comparisons import measure
from cropcap.experiments.cropping import stages, subject_arms
from cropcap.experiments.cropping.agent_arms import FORECAST_AGENT
from cropcap.experiments.cropping.evaluation import score_crops
from cropcap.experiments.cropping.forecast_stages import trained_forecaster
from cropcap.experiments.cropping.search_arms import RANKINGS, TRIVIAL_CROPS
from cropcap.experiments.cropping.three_tests import method_answers
from cropcap.experiments.feedback import fbn_scores
from cropcap.experiments.measures import Measure
from cropcap.experiments.sources import captioned_photos, cropped_photos
from cropcap.feedback import fbn_training
from cropcap.feedback.fbn import CORRECT, NOT_RELEVANT, WRONG, FeedbackNetwork
from cropcap.profiles import DEMO
from cropcap.runs import Run
from cropcap.settings import BackboneSpec, DataSettings, Schedule, ScstSettings, SubjectSettings
from cropcap.training import Job

RANDOM = BackboneSpec("resnet18", 64, layer=-3, pretrained=False)
PROFILE = replace(
    DEMO,
    data=DataSettings("scenes", scenes=400),
    vfn=replace(DEMO.vfn, backbone=replace(RANDOM, size=32), train=Schedule(150, 16, 3e-3, checks=1)),
    distil=replace(
        DEMO.distil, backbone=RANDOM, train=Schedule(200, 32, 5e-3, checks=1), windows=8, width=64
    ),
    forecast_agent=replace(DEMO.forecast_agent, train=Schedule(200, 64, 5e-3, checks=1)),
    forecast=replace(DEMO.fast, backbone=RANDOM, train=Schedule(150, 32, 1e-2, checks=1), components=32),
    subjects=SubjectSettings(Schedule(100, 32, 4e-3, checks=1), components=16, width=16, blocks=1),
    captioner=replace(DEMO.captioner, backbone=RANDOM, train=Schedule(400, 12, 6e-3, checks=1), width=48),
    fbn=replace(DEMO.fbn, train=Schedule(200, 64, 1e-2, checks=1), width=32),
)
OPENS = {"is": "VP", "are": "VP", "and": "CP", "on": "PP", "over": "PP", "above": "PP"}


def scene_phrases(words):
    starts = [i for i, word in enumerate(words) if i == 0 or word in OPENS]
    return tuple(Phrase(OPENS.get(words[a], "NP"), words[a:b]) for a, b in pairwise([*starts, len(words)]))


def criticised(example):
    """The scene's shortest caption, and a sentence for or against the phrase with its colour or ground."""
    scene, rng = scene_of(example), random.Random(example.image_id)
    caption = scene_phrases(tokenize(example.captions[3]))
    word, kind = rng.choice([(scene.colour, COLOURS), (scene.ground, GROUNDS)])
    other = rng.choice([name for name in kind if name != word])
    verdict, said = rng.choice([(CORRECT, f"{word} is right"), (WRONG, f"{other} and not {word}")])
    classes = tuple(verdict if word in phrase.words else NOT_RELEVANT for phrase in caption)
    return fbn_training.Labelled(example.photo.digest, caption, said, None, classes)


class Trainers(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.workbook = Run(PROFILE, Path(cls.enterClassContext(tempfile.TemporaryDirectory())))
        cls.enterClassContext(patch.object(PhraseCaptioner, "split", staticmethod(scene_phrases)))
        cls.enterClassContext(watched_steps())
        cls.addClassCleanup(leave)

    def assert_beats(self, ours, baseline):
        print(f"{self._testMethodName}: {ours} against {baseline}")
        self.assertTrue(ours.beats(baseline))

    def centred_iou(self):
        return measure(self.workbook, TRIVIAL_CROPS)["crops"]["Centred box"]["IoU"]

    def test_the_vfn_ranks_photos_above_their_crops(self):
        table = measure(self.workbook, RANKINGS)["ranking"]
        for baseline in ("Chance", "Untrained"):
            self.assert_beats(table["VFN"]["Pair accuracy"], table[baseline]["Pair accuracy"])

    def test_the_map_reader_learns_the_vfns_scores(self):
        photos = photos_of(cropped_photos(self.workbook).test)
        windows = random_windows(photos, 16)
        teacher, student = (
            score_windows(stage(self.workbook).model, photos, windows)
            for stage in (stages.pixel_vfn, stages.map_vfn)
        )
        self.assert_beats(*(Measure(rank_correlation(s, teacher)) for s in (student, student.roll(1, 0))))

    def test_the_agent_beats_the_centred_box(self):
        agent, test = FORECAST_AGENT.trained(self.workbook).model, cropped_photos(self.workbook).test
        boxes = play(agent, photos_of(test), PROFILE.forecast_agent).boxes
        self.assert_beats(score_crops(boxes, test)["IoU"], self.centred_iou())

    def test_the_forecaster_beats_the_centred_box(self):
        method, test = (
            by_forecast(trained_forecaster(self.workbook).model),
            cropped_photos(self.workbook).test,
        )
        maps = feature_maps(photos_of(test), RANDOM)[torch.arange(len(test))]
        aspects = aspects_of(test).to(maps.device)
        with torch.no_grad():
            boxes = method.consider(maps, aspects).crops(aspects)[:, 0].cpu()
        self.assert_beats(score_crops(boxes, test)["IoU"], self.centred_iou())

    def test_the_finder_keeps_more_subjects_than_the_centred_box(self):
        ours, theirs = (
            arm(self.workbook)[subject_arms.TURNED]["Main subject"]
            for arm in (subject_arms.cropper("forecast", with_finder=True), subject_arms.centred)
        )
        self.assert_beats(ours, theirs)

    def test_a_forecaster_learns_from_a_teacher(self):
        teacher, scenes = trained_forecaster(self.workbook), cropped_photos(self.workbook)
        pupil = Forecaster(PROFILE.forecast, teacher.model.side, teacher.model.components.in_features)
        # Four crops alone teach nothing.
        train_forecaster(
            pupil.to(pick_device()), scenes.train[:4], Job(), teacher.model, photos_of(scenes.train)
        )
        self.assert_beats(
            method_answers(by_forecast(pupil), scenes.test).marked(scenes.test)["IoU"], self.centred_iou()
        )

    def test_the_captioner_names_the_colour_and_the_ground(self):
        test = captioned_photos(self.workbook).test
        captions = write_captions(
            trained_captioner(self.workbook).model, caption_maps(self.workbook, test), 3
        )

        def names_both(captions):
            scenes = zip(map(scene_of, test), captions, strict=True)
            return Measure([{scene.colour, scene.ground} <= set(words_of(said)) for scene, said in scenes])

        self.assert_beats(names_both(captions), names_both(captions[1:] + captions[:1]))

    def test_the_feedback_network_beats_the_majority_class(self):
        data = captioned_photos(self.workbook)
        train, validation, test = (list(map(criticised, part)) for part in data.splits().values())
        vocabulary = trained_captioner(self.workbook).model.vocabulary.extended([["right", "not"]])
        network = FeedbackNetwork(vocabulary, PROFILE.fbn).to(pick_device())
        fbn_training.train_network(
            network, train, PROFILE.fbn.train, Job("fbn"), fbn_scores.validator(network, [validation])
        )
        ours, majority = fbn_training.predict(network, test), fbn_scores.majority_class(test)
        self.assert_beats(*(fbn_scores.score(classes, test)["Accuracy"] for classes in (ours, majority)))

    def test_self_critical_training_learns_the_wording_that_is_rewarded(self):
        model, data = deepcopy(trained_captioner(self.workbook).model), captioned_photos(self.workbook)
        train, test = (
            lessons_from([group[3:4] for group in reference_words(part)]) for part in (data.train, data.test)
        )

        def held_out_reward():
            samples = caption_all(model, caption_maps(self.workbook, data.test), sample=True)
            rewards = sentence_reward(model.vocabulary, test)(
                torch.arange(len(test)), samples.to(pick_device())
            )
            return Measure(rewards[:, 0].cpu())

        before, settings = (
            held_out_reward(),
            ScstSettings(Schedule(150, 24, 2e-3), anneal_steps=0, samples=4, baseline="mean"),
        )
        reward = sentence_reward(model.vocabulary, train)
        train_scst(model, caption_maps(self.workbook, data.train), train, reward, settings, Job("scst"))
        self.assert_beats(held_out_reward(), before)
