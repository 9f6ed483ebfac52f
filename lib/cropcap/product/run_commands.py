"""`cropcap train` and `cropcap study`."""

from cropcap.experiments.captioning import as_shipped
from cropcap.experiments.captioning.arms import COMMONEST
from cropcap.experiments.captioning.cider_stages import training_photos
from cropcap.experiments.captioning.mixture import FLICKR8K, mixture
from cropcap.experiments.captioning.stages import fitted_rehearsal
from cropcap.experiments.claims import Json
from cropcap.experiments.comparisons import measure
from cropcap.experiments.cropping.cropper_arms import forecasters, trivial_arms
from cropcap.experiments.cropping.subject_arms import provide_finders
from cropcap.experiments.feedback.matcher_stages import trained_matcher
from cropcap.experiments.measures import Table
from cropcap.experiments.sources import cropped_photos
from cropcap.experiments.stored_figures import estimate_of, study_path, tables_as_json
from cropcap.experiments.studies import run_study
from cropcap.runs import Run


def train_cropper(run: Run) -> None:
    provide_finders(run)
    arms = trivial_arms(lambda run: cropped_photos(run).test) | forecasters(subjects=True)
    _print_score(cropped_photos(run).name, measure(run, arms)["crops"], "IoU")


def train_captioner(run: Run) -> None:
    arms = {COMMONEST: as_shipped.ARMS[COMMONEST], "Captioner": as_shipped.ARMS[as_shipped.SHIPPED]}
    tables = measure(run, arms)
    fitted_rehearsal(run, run.profile.improved_captioner, training_photos(run))
    # Otherwise the package's feedback network serves, as it can for any captioner.
    if run.data is None or (FLICKR8K in mixture(run).sets and (run.data / "feedback").is_dir()):
        trained_matcher(run)
    for name in mixture(run).sets:
        _print_score(name, tables[name], "BLEU-4", "CIDEr-D")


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
