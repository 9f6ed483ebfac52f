"""Draw docs/overview.jpg with the shipped models."""

from pathlib import Path

from cropcap import Captioner
from cropcap.data.demo import sample_photos
from cropcap.loading.croppers import open_method
from cropcap.widgets.display import draw_photo, panels
from cropcap.widgets.studio import episodes_of

FEEDBACK = "You missed the spoon."

cat, coffee, _, _ = sample_photos()
(episode,) = episodes_of(open_method("agent"), [coffee])
captioner, (cropped, captioned, corrected) = Captioner(), panels(3, 3, height=3)
actions = ", ".join(frame.action for frame in episode.frames)
draw_photo(cropped, coffee, f"crop: {actions}", [episode.frames[-1].box])
draw_photo(captioned, cat, f"caption: {captioner.caption(cat.path)}")
lines = captioner.caption(coffee.path).text, f'"{FEEDBACK}"', captioner.correct(coffee.path, FEEDBACK).text
draw_photo(corrected, coffee, "\n".join(lines))
cropped.figure.savefig(Path(__file__).parents[1] / "docs" / "overview.jpg", dpi=120, bbox_inches="tight")
