"""`cropcap train` and `cropcap study`."""

from cropcap.data.tables import CAPTIONS
from cropcap.experiments.captioning.arms import COMMONEST, CaptionerArm, commonest_arm
from cropcap.experiments.captioning.cider_stages import cider_captioner
from cropcap.experiments.captioning.stages import fitted_rehearsal
from cropcap.experiments.claims import Json
from cropcap.experiments.comparisons import measure
from cropcap.experiments.cropping.cropper_arms import FORECASTERS, trivial_arms
from cropcap.experiments.feedback.matcher_stages import trained_matcher
from cropcap.experiments.measures import Table
from cropcap.experiments.sources import captioned_photos, cropped_photos, own_labels
from cropcap.experiments.stored_figures import estimate_of, study_path, tables_as_json
from cropcap.experiments.studies import run_study
from cropcap.runs import Run

TEACHERS_REFERENCES = 4  # captions of a photo, without which the simulated teacher finds too few mistakes


def train_cropper(run: Run) -> None:
    arms = trivial_arms(lambda run: cropped_photos(run).test) | FORECASTERS
    _print_score(cropped_photos(run).name, measure(run, arms)["crops"], "IoU")


def train_captioner(run: Run) -> None:
    data = captioned_photos(run)
    arms = {COMMONEST: commonest_arm, "Captioner": CaptionerArm(cider_captioner, proper=True)}
    table = measure(run, arms)["captions"]  # type: ignore[arg-type]
    fitted_rehearsal(run, run.profile.improved_captioner)
    # Otherwise the package's feedback network serves, as it can for any captioner.
    if not own_labels(run, CAPTIONS) and all(len(e.captions) >= TEACHERS_REFERENCES for e in data.train):
        trained_matcher(run)
    _print_score(data.name, table, "BLEU-4", "CIDEr-D")


def study(run: Run, name: str, seeds: int | None) -> None:
    found = run_study(run, name, seeds)
    for title, table in found["tables"].items():
        _print_table(title, table)
    for claim in found["claims"]:
        print(f"{claim['claim']}: {claim['verdict']}" + f" ({claim['why']})" * bool(claim["why"]))
    print(f"The figures are in {study_path(run.folder, name)}")


def _print_score(name: str, table: Table, *metrics: str) -> None:
    shown = {method: {m: row[m] for m in metrics if m in row} for method, row in table.items()}
    photos = next(iter(table.values()))[metrics[0]].n
    _print_table(
        f"Held out from {name}: {photos} photos, with 95% intervals", tables_as_json({"": shown})[""]
    )


def _print_table(title: str, table: Json) -> None:
    print(f"\n{title}")
    for method, row in table.items():
        print(f"  {method}: " + ", ".join(f"{metric} {estimate_of(cell)}" for metric, cell in row.items()))
