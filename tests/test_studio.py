import io

import pytest
from PIL import Image

from cropcap.data.demo import sample_photos
from cropcap.loading.croppers import open_method
from cropcap.widgets.game import Game
from cropcap.widgets.pictures import episode_gif, heat
from cropcap.widgets.studio import Studio, episodes_of, opinion_of


@pytest.mark.parametrize("name", ["agent", "a2rl"])
def test_playing_the_agents_moves_earns_the_agents_rewards(name):
    method, photo = open_method(name), sample_photos()[1]
    (episode,) = episodes_of(method, [photo])
    game = Game(opinion_of(method, [photo]).score, photo.aspect, method.player.settings)
    earned = [game.act(frame.action) for frame in episode.frames]
    assert earned == pytest.approx([frame.reward for frame in episode.frames], abs=1e-3)
    assert game.ended and game.box == episode.box
    assert Image.open(io.BytesIO(episode_gif(episode))).n_frames == len(episode.frames) + 1


def test_a_tab_never_opens_with_buttons_that_are_about_to_be_replaced():
    studio = Studio({"agent": open_method("agent")}, sample_photos()[:2])
    play, studio.tabs.selected_index = studio.tabs.children[2], 2
    before = play.children
    studio.tabs.selected_index = 0
    studio.tabs.selected_index = 2
    assert before and play.children == before
    studio.tabs.selected_index, studio.photo.index = 0, 1
    assert not play.children
    studio.tabs.selected_index = 2
    assert play.children and play.children != before


def test_the_heat_is_where_the_scorer_likes_windows():
    top_right = heat(lambda boxes: boxes[..., 0] - boxes[..., 1])
    assert (top_right[0, -1], top_right[-1, 0]) == (1, 0)
