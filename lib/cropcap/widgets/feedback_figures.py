"""Pictures of learning from feedback: what each phrase earned, and what a person's sentences buy."""

from collections.abc import Mapping, Sequence

from matplotlib import colormaps
from matplotlib.figure import Figure
from torch import Tensor

from cropcap.captioning.phrases import Phrases
from cropcap.experiments.claims import Json
from cropcap.experiments.plots import DPI, METHOD_COLOUR, TRUTH_COLOUR
from cropcap.widgets.display import show_figure
from cropcap.widgets.saving import Targets


def show_advantages(
    captions: Sequence[Phrases], votes: Tensor, advantages: Tensor, save: Targets = ()
) -> None:
    """The greedy caption, then its samples. The FBN's votes and the advantages are both [captions, P]."""
    places = min(votes.shape[1], 1 + max(map(len, captions)))
    figure = Figure((11, 0.55 * len(captions) + 0.1), DPI)
    panel = figure.add_axes((0, 0, 1, 1), xlim=(-0.5, places), ylim=(len(captions), 0))
    panel.axis("off")
    largest = float(advantages.abs().max()) or 1.0
    for row, caption in enumerate(captions):
        panel.text(-0.45, row + 0.5, "sample" if row else "greedy", va="center", size=9)
        texts = [*(" ".join(phrase.words) for phrase in caption), "(end)"]
        for place, text in enumerate(texts[:places]):
            vote, advantage = float(votes[row, place]), float(advantages[row, place])
            notes = [f"{'correct' if vote > 0 else 'wrong'}"] * bool(vote) + [f"{advantage:+z.2f}"] * bool(
                row
            )
            colour = colormaps["RdBu"](0.5 + 0.3 * advantage / largest)
            panel.barh(row + 0.5, 0.97, 0.9, place, color=colour, ec="#adb5bd")
            label = "\n".join([text, ", ".join(notes)]).strip()
            panel.text(place + 0.485, row + 0.5, label, ha="center", va="center", size=9, parse_math=False)
    show_figure(figure, save)


def show_effort(
    study: Json, ways: Mapping[str, Mapping[int, str]], metrics: Mapping[str, str], save: Targets = ()
) -> None:
    """A line for each way, whose arms are listed by their sentences. `metrics` gives each one's table."""
    figure = Figure((11, 3.2), DPI, layout="constrained")
    for panel, (metric, title) in zip(
        figure.subplots(1, len(metrics), squeeze=False)[0], metrics.items(), strict=True
    ):
        for (way, arms), colour in zip(ways.items(), (METHOD_COLOUR, TRUTH_COLOUR), strict=True):
            cells = [study["tables"][title][arm][metric] for arm in arms.values()]
            value, low, high = ([cell[part] for cell in cells] for part in ("value", "low", "high"))
            panel.plot(list(arms), value, "o-", c=colour, label=way)
            panel.fill_between(list(arms), low, high, color=colour, alpha=0.12, lw=0)
        panel.set(title=metric, xlabel="sentences written")
        panel.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False)
    show_figure(figure, save)
