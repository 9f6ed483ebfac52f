"""Draw docs/overview.jpg with the shipped models."""

from pathlib import Path

from cropcap import Captioner
from cropcap.data.demo import sample_photos
from cropcap.loading.croppers import open_method
from cropcap.widgets.display import draw_photo, panels
from cropcap.widgets.studio import episodes_of

cat, coffee, _, _ = sample_photos()
(episode,) = episodes_of(open_method("agent"), [coffee])
*steps, last = panels(len(episode.frames) + 1, len(episode.frames) + 1, height=2.4)
for number, (panel, frame) in enumerate(zip(steps, episode.frames, strict=True), start=1):
    draw_photo(panel, coffee, f"{number}. {frame.action}\nscore {frame.score:.2f}", [frame.box])
phrases = Captioner().caption(cat.path).phrases
draw_photo(last, cat, "\n".join(f"{label}: {words}" for label, words in phrases))
last.figure.savefig(Path(__file__).parents[1] / "docs" / "overview.jpg", dpi=120, bbox_inches="tight")
