"""The viewer's tools that need a kernel: upload a photo, compare methods, play, see the heat, export."""

import html
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import torch
from PIL import Image

from cropcap.core.devices import pick_device
from cropcap.cropping.boxes import iou
from cropcap.cropping.environment import ACTION_NAMES
from cropcap.cropping.methods import Method, Opinion
from cropcap.data.examples import Box
from cropcap.data.features import feature_maps
from cropcap.data.photos import SUFFIXES, Photo, PhotoError, identify
from cropcap.experiments.plots import TRUTH_COLOUR
from cropcap.widgets.game import Game
from cropcap.widgets.pictures import episode_gif, with_box, with_heat
from cropcap.widgets.thumbnails import data_address, jpeg_address, thumbnail
from cropcap.widgets.trajectory import Trajectory, trace
from cropcap.widgets.upload import Upload
from cropcap.widgets.viewer import player

SHAPES = {"any": None, "1:1": 1.0, "16:9": 16 / 9, "4:5": 4 / 5, "9:16": 9 / 16}


@torch.no_grad()
def opinion_of(method: Method, photos: Sequence[Photo]) -> Opinion:
    maps = feature_maps(photos, method.backbone)[torch.arange(len(photos))]
    return method.consider(maps, torch.tensor([photo.aspect for photo in photos], device=maps.device))


@torch.no_grad()
def best_crops(method: Method, photos: Sequence[Photo], ratio: float | None = None) -> torch.Tensor:
    """[N, 4]."""
    aspects = torch.tensor([photo.aspect for photo in photos], device=pick_device())
    ratios = torch.full_like(aspects, ratio) if ratio else None
    return opinion_of(method, photos).crops(aspects, ratios)[:, 0].cpu()


def episodes_of(method: Method, photos: Sequence[Photo]) -> list[Trajectory]:
    assert method.player, "only an agent has episodes"
    return trace(method.player.agent, method.player.score, photos, method.player.settings)


class Studio(widgets.VBox):
    """`methods` must include an agent. `truths` has a person's crop for the photos that have one."""

    def __init__(
        self,
        methods: Mapping[str, Method],
        photos: Sequence[Photo],
        truths: Mapping[Photo, Box] | None = None,
    ) -> None:
        self._methods, self._truths = methods, truths or {}
        self._uploads = tempfile.TemporaryDirectory()
        self._games: dict[tuple[Photo, str], Game] = {}  # a hand-made crop outlasts its page
        agents, names = [name for name, method in methods.items() if method.player], list(methods)
        self.photo = widgets.Dropdown(options=[(p.path.name, p) for p in photos], description="Photo")
        self.upload = Upload(SUFFIXES, self.add_photo)
        self.problem = widgets.HTML()
        self.agent = widgets.Dropdown(options=agents, description="Agent")
        self.left = widgets.Dropdown(options=names, description="Left")
        self.right = widgets.Dropdown(options=names, index=len(names) - 1, description="Right")
        self.shape = widgets.Dropdown(options=list(SHAPES), description="Shape")
        self.scorer = widgets.Dropdown(options=names, description="Scorer")
        self._pages: dict[str, Callable[[Photo], list[widgets.Widget]]] = {
            "Compare": self._side_by_side,
            "Watch": self._watch,
            "Play": self._play,
            "Heat map": self._heat,
        }
        self.tabs = widgets.Tab([widgets.VBox() for _ in self._pages], titles=list(self._pages))
        super().__init__([widgets.HBox([self.photo, self.upload]), self.problem, self.tabs])
        for choice in (self.photo, self.agent, self.left, self.right, self.shape, self.scorer):
            choice.observe(self._redraw, "index")
        self.tabs.observe(self._fill, "selected_index")
        self._fill()

    def __repr__(self) -> str:
        return "The studio. Run this cell to open it."

    def add_photo(self, name: str, content: bytes) -> None:
        path = Path(tempfile.mkdtemp(dir=self._uploads.name), "photo")
        path.write_bytes(content)
        try:
            photo = identify(path)
        except PhotoError as error:
            self.problem.value = f'<p role="alert">{html.escape(name)}: {html.escape(error.cause)}</p>'
            return
        self.photo.options = [*(option for option in self.photo.options if option[1] != photo), (name, photo)]
        self.photo.value = photo

    def _redraw(self, _: Any) -> None:
        """Hidden tabs are emptied now, so that none opens with buttons that are about to be replaced."""
        for index, tab in enumerate(self.tabs.children):
            if index != self.tabs.selected_index:
                tab.children = ()
        self._draw()

    def _fill(self, _: Any = None) -> None:
        if not self.tabs.children[self.tabs.selected_index or 0].children:
            self._draw()

    def _draw(self) -> None:
        if self.photo.value is not None:
            self.problem.value, page = "", self.tabs.selected_index or 0
            self.tabs.children[page].children = list(self._pages.values())[page](self.photo.value)

    def _side_by_side(self, photo: Photo) -> list[widgets.Widget]:
        image, truth, figures = thumbnail(photo.path, 290), self._truths.get(photo), []
        for name in (self.left.value, self.right.value):
            box = best_crops(self._methods[name], [photo], SHAPES[self.shape.value])[0]
            overlap = f", IoU {iou(box, torch.tensor(truth)):.2f}" if truth else ""
            figures.append(_figure(with_box(image, box.tolist()), name + overlap))
        if truth:
            figures.append(_figure(with_box(image, truth, TRUTH_COLOUR), "the known crop"))
        return [widgets.HBox([self.left, self.right, self.shape]), widgets.HTML("".join(figures))]

    def _watch(self, photo: Photo) -> list[widgets.Widget]:
        (episode,) = episodes_of(self._methods[self.agent.value], [photo])
        export, link = widgets.Button(description="Export as GIF"), widgets.HTML()

        def offer(_: Any) -> None:
            address = data_address(episode_gif(episode), "gif")
            link.value = f'<a download="episode.gif" href="{address}"><u>Save episode.gif</u></a>'

        export.on_click(offer)
        return [widgets.HBox([self.agent, export, link]), widgets.HTML(player(episode))]

    def _play(self, photo: Photo) -> list[widgets.Widget]:
        method, image, board = self._methods[self.agent.value], thumbnail(photo.path, 400), widgets.HTML()
        assert method.player
        if (key := (photo, self.agent.value)) not in self._games:
            self._games[key] = Game(opinion_of(method, [photo]).score, photo.aspect, method.player.settings)
        game = self._games[key]
        to_beat = sum(frame.reward for frame in episodes_of(method, [photo])[0].frames)
        wide = widgets.Layout(width="175px")
        actions = [widgets.Button(description=name, layout=wide) for name in ACTION_NAMES]
        restart = widgets.Button(description="Start again", layout=wide, button_style="info")

        def respond(button: widgets.Button | None) -> None:
            if button is restart:
                game.restart()
            elif button and not game.ended:  # a click may have been on its way when the episode ended
                game.act(button.description)
            last = f"Step {len(game.rewards)} earned {game.rewards[-1]:+.3f}. " if game.rewards else ""
            totals = (
                f"Score {game.score:.3f}. Your total {sum(game.rewards):+.2f}, the agent's {to_beat:+.2f}."
            )
            board.value = _figure(with_box(image, game.box), last + totals + " Finished." * game.ended)
            for action in actions:
                action.disabled = game.ended

        for button in (*actions, restart):
            button.on_click(respond)
        respond(None)
        keys = widgets.GridBox([*actions, restart], layout={"grid_template_columns": "repeat(2, 180px)"})
        return [self.agent, widgets.HBox([board, keys], layout={"align_items": "flex-start"})]

    def _heat(self, photo: Photo) -> list[widgets.Widget]:
        image, score = thumbnail(photo.path, 400), opinion_of(self._methods[self.scorer.value], [photo]).score
        legend = "Brighter where small windows score higher"
        return [self.scorer, widgets.HTML(_figure(image, "") + _figure(with_heat(image, score), legend))]


def _figure(image: Image.Image, title: str) -> str:
    return (
        f'<figure style="display:inline-block;vertical-align:top;margin:4px;width:{max(image.width, 200)}px">'
        f'<img src="{jpeg_address(image)}" alt="">'
        f'<figcaption style="line-height:1.4">{html.escape(title)}</figcaption></figure>'
    )
