"""The widgets in real Chromium. Set CROPCAP_SCREENSHOTS to a folder to keep pictures of them."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from cropcap import Captioner, Cropper
from cropcap.answers.store import Store
from cropcap.data.demo import sample_photos
from cropcap.data.saved_boxes import read_crop_rows
from cropcap.loading.croppers import open_method
from cropcap.product.cli import main
from cropcap.product.reviewed import as_reviewed
from cropcap.widgets.studio import episodes_of
from cropcap.widgets.viewer import trajectory_viewer

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
CAT, COFFEE, ASTRONAUT, ROCKET = (photo.path for photo in sample_photos())
STUDIO = """
from cropcap.widgets.studio import Studio
from cropcap.data.saved_boxes import read_crop_rows
from cropcap.loading.croppers import open_method
from cropcap.data.demo import sample_photos
cat = sample_photos()[0]
Studio({name: open_method(name) for name in ("agent", "fast")}, [cat], {cat: (0.1, 0.1, 0.8, 0.9)})
"""
REVIEW = """
from cropcap import Cropper
from cropcap.product.contact_sheet import ContactSheet
from cropcap.widgets.review import ReviewPage
ReviewPage(ContactSheet(Cropper(fast=True), "large.png"))
"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_context(viewport={"width": 1400, "height": 1100}, has_touch=True).new_page()
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        yield page
        browser.close()


def keep(page, name):
    if folder := os.environ.get("CROPCAP_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


@contextmanager
def serving(folder, *arguments):
    """Run a cropcap command that serves, and yield the address that it prints."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    own = {f"JUPYTER_{name}_DIR": str(folder / ".jupyter" / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    own["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command, log = (
        [sys.executable, "-m", "cropcap", *arguments, "--no-browser", f"--port={port}"],
        folder / ".log",
    )
    with log.open("w") as file:
        server = subprocess.Popen(
            command, cwd=folder, env=os.environ | own, stdout=file, stderr=file, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 120
        while not (address := re.search(r"http://localhost\S+token=\w+", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield address[0]
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def press(page, *labels):
    for label in labels:
        page.get_by_role("button", name=label, exact=True).first.click()


def test_fill_in_the_form_teach_and_see_the_caption_change(page, tmp_path, capsys):
    (photos := tmp_path / "photos").mkdir()
    (
        shutil.copy(CAT, photos / "a.png"),
        shutil.copy(COFFEE, photos / "b.png"),
        shutil.copy(ROCKET, photos / "c.jpg"),
    )
    before, typed = Captioner().caption(CAT), "It's a <b>tabby</b> cat, 猫 & no dog."
    with serving(tmp_path, "feedback", "photos") as address:
        assert "login" in page.request.get(address.split("?")[0], max_redirects=0).headers["location"]
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address.split("?")[0])
        page.goto(address)
        page.get_by_placeholder("Your name").press_sequentially("Ada")
        press(page, "Start")
        expect(page.get_by_role("heading", name=before.text)).to_be_visible()
        keep(page, "form_round_one")
        press(page, "major errors", "Submit")
        press(page, "replace some words", "object")
        page.get_by_placeholder("That is a cat").press_sequentially(typed)
        press(page, "Submit")
        expect(page.get_by_role("alert")).to_contain_text("the words to mark")
        for position in range(len(before.words[0].words)):
            page.locator(".words button:visible").nth(position).click()
        page.get_by_placeholder("The right words").fill("a tabby moggy")
        expect(page.get_by_label("The corrected caption")).to_have_value(re.compile("^a tabby moggy"))
        press(page, "acceptable")
        keep(page, "form_round_two")
        expect(page.get_by_role("button", name="acceptable", pressed=True)).to_be_visible()
        expect(page.get_by_role("button", name="perfect", pressed=False)).to_be_visible()
        page.set_viewport_size({"width": 375, "height": 667})
        keep(page, "form_on_a_phone")
        boxes = [button.bounding_box() for button in page.get_by_role("button").all()]
        assert all(box["height"] >= 44 and box["x"] + box["width"] <= 375 for box in boxes)
        press(page, "Submit")
        expect(page.get_by_text("1 of 3 done")).to_be_visible()

        page.get_by_role("button", name="Skip").dblclick(delay=150)
        expect(page.get_by_role("heading", name=Captioner().caption(ROCKET).text)).to_be_visible()
        press(page, "Skip")
        expect(page.get_by_text("2 skipped")).to_be_visible()
        press(page, "Go to the skipped photos")

        page.set_viewport_size({"width": 1400, "height": 1100})
        coffee, corrected = Captioner().caption(COFFEE).text, page.get_by_label("The corrected caption")
        expect(page.get_by_role("heading", name=coffee)).to_be_visible()
        page.get_by_label("What is wrong").fill("That is cocoa, not coffee.")
        page.keyboard.press("Enter")
        expect(corrected).to_have_value(coffee.replace("coffee", "cocoa"))
        keep(page, "form_filled_in")
        page.get_by_label("What is wrong").fill("Tea rather than coffee.")
        expect(corrected).to_have_value(coffee.replace("coffee", "tea"))
        corrected.fill("My cup of tea")
        press(page, "Submit")
        expect(page.get_by_text("2 of 3 done")).to_be_visible()
        press(page, "perfect")
        assert {urlsplit(url).hostname for url in asked} <= {"localhost", None}
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    keep(page, "form_without_server")

    assert Store(tmp_path / "feedback.sqlite").records()[0].corrections[0].feedback == typed
    shutil.rmtree(photos)
    teach = ["teach", "--store", str(tmp_path / "feedback.sqlite"), "--out", str(tmp_path / "taught")]
    assert main(teach) == 0 and "Fixed 2 of 2" in capsys.readouterr().out
    assert main(["caption", str(CAT), str(ASTRONAUT), "--run", str(tmp_path / "taught"), "--json"]) == 0
    cat, astronaut = (json.loads(line)["caption"] for line in capsys.readouterr().out.splitlines())
    assert "moggy" not in Captioner().model.vocabulary.words and cat.startswith("a tabby moggy")
    assert Captioner(tmp_path / "taught").caption(COFFEE).text == "my cup of tea"
    assert "moggy" not in astronaut.split() and Captioner().caption(CAT) == before
    assert main(teach) == 1 and "left alone" in capsys.readouterr().err


def test_review_by_mouse_keyboard_and_touch(page, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    odd = "=1+1 <img src=x onerror=alert(1)>.png"
    shutil.copy(CAT, photos / odd)  # 451 x 300
    for i in range(24):
        Image.open(COFFEE).resize((90 + i, 60)).save(photos / f"{i}.jpg")
    table, asked, errors = photos / "crops.csv", [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    grip, status = page.get_by_label("The crop's box"), page.locator("dialog .status")

    def saved():
        expect(status).to_contain_text("and saved")
        (box,) = [row.box for row in read_crop_rows(table) if row.image == f"./{odd}"]
        return box

    def centre(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def by_mouse(locator, *target):
        page.mouse.move(*centre(locator))
        page.mouse.down()
        page.mouse.move(*target, steps=3)
        page.mouse.up()

    def by_finger(locator, x, y):
        screen, start = page.context.new_cdp_session(page), centre(locator)
        for kind, points in (("touchStart", [start]), ("touchMove", [(x, y)]), ("touchEnd", [])):
            touches = [{"x": x, "y": y} for x, y in points]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        expect(status).to_contain_text("Adjusted")

    def card(page):
        expect(page.get_by_text("of 25 checked")).to_be_visible()
        if not (found := page.get_by_role("article", name=odd)).count():
            page.get_by_label("Page", exact=True).first.select_option(index=1)
        return found

    with serving(tmp_path, "review", "photos", "--fast", "--ratio=1:1") as address:
        assert "login" in page.request.get(address.split("?")[0], max_redirects=0).headers["location"]
        page.goto(address)
        expect(page.locator("article img[src]")).to_have_count(24)
        keep(page, "review_sheet")
        card(page).get_by_role("button", name="Adjust").click()
        expect(page.get_by_role("heading", name=odd)).to_be_visible()
        expect(page.get_by_label("Choice 1")).to_have_attribute("aria-pressed", "true")
        grip.click()
        assert not table.exists()

        by_mouse(grip, 0, 0)
        assert saved()[:2] == [0, 0]
        by_mouse(page.locator(".handle.bottom.right"), *centre(page.locator(".stage .frame")))
        assert saved() == [0, 0, 188, 188]  # halfway between 451 / 2 and 300 / 2
        for key in ("ArrowRight", "ArrowRight", "ArrowDown"):
            page.keyboard.press(key)
        assert saved() == [18, 6, 206, 194]
        page.keyboard.press("-")
        assert saved() == [22, 10, 202, 190]
        keep(page, "review_editor")
        press(page, "Choice 2")
        chosen = saved()
        expect(page.get_by_label("Choice 2")).to_have_attribute("aria-pressed", "true")
        page.get_by_label("What to keep").press("Enter")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Type what to keep")

        whole = table.read_bytes()
        table.write_bytes(whole + b"b.jpg,one,2,3,4\n")
        grip.press("-")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("'one' is not a number")
        table.write_bytes(whole)
        assert saved() == chosen
        expect(page.get_by_label("Choice 2")).to_have_attribute("aria-pressed", "true")

        page.set_viewport_size({"width": 375, "height": 667})
        page.get_by_role("dialog").get_by_role("button", name="Undo").tap()
        expect(status).to_contain_text("The model's box")
        assert not read_crop_rows(table)
        by_finger(grip, 374, 666)
        assert saved()[2:] == [451, 300]
        keep(page, "review_on_a_phone")
        boxes = [button.bounding_box() for button in page.get_by_role("dialog").get_by_role("button").all()]
        assert all(b["height"] >= 44 and b["x"] + b["width"] <= 375 and b["y"] <= 667 - 44 for b in boxes)
        final = saved()
        press(page, "Close")

        page.reload()
        expect(page.get_by_text("1 of 25 checked")).to_be_visible()
        page.get_by_role("button", name="Accept").first.dblclick(delay=150)
        expect(page.get_by_text("2 of 25 checked")).to_be_visible()
        page.locator("[data-state=open] .picture").first.press("Enter")
        title = page.get_by_role("heading").text_content()
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading")).not_to_have_text(title)
        expect(page.get_by_label("Choice 1")).to_be_visible()
        assert len(read_crop_rows(table)) == 3
        assert {urlsplit(url).hostname for url in asked} <= {"localhost", None} and not errors
    page.keyboard.press("-")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("not answering")
    (result,) = as_reviewed(Cropper(fast=True).crop_all(photos / odd, "1:1"))
    assert list(result.crops[0].box) == final


def test_the_viewer_and_the_studio_in_jupyterlab(page, tmp_path):
    spec = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, (STUDIO, REVIEW))), metadata=spec),
        tmp_path / "s.ipynb",
    )
    viewer = trajectory_viewer(episodes_of(open_method("agent"), sample_photos()[:2]))
    output = nbformat.v4.new_output("display_data", {"text/html": viewer.data})
    saved = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[output])], metadata=spec)
    nbformat.write(saved, tmp_path / "saved.ipynb")
    (tmp_path / "notes.jpg").write_text("not a photo")
    noise = np.random.default_rng(0).integers(256, size=(1900, 2000, 3), dtype=np.uint8)
    Image.fromarray(noise).save(large := tmp_path / "large.png", compress_level=0)
    assert large.stat().st_size > 10 * 2**20
    quiet = ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly", "--expose-app-in-browser"]
    quiet += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--allow-root"]

    def tab(name):
        page.locator(".widget-tab .lm-TabBar").get_by_text(name, exact=True).click()

    def upload(path):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Your photo").click()
        chooser.value.set_files(path)

    def command(name):
        page.evaluate("name => jupyterapp.commands.execute(name)", name)

    with serving(tmp_path, "lab", *quiet) as address:
        assert "/lab/tree/notebooks/01_vfn_scorer.ipynb?" in address
        page.goto(address.replace("notebooks/01_vfn_scorer", "s"))
        expect(page.get_by_text("| Idle")).to_be_visible()
        command("notebook:run-all-cells")
        expect(page.get_by_text("the known crop")).to_be_visible()
        keep(page, "studio_compare")

        expect(page.get_by_label("Shape", exact=True)).to_have_value("any")
        upload(large)
        expect(page.get_by_label("Photo", exact=True)).to_have_value("large.png")
        upload(tmp_path / "notes.jpg")
        expect(page.get_by_text("notes.jpg: not a readable")).to_be_visible()
        upload(ASTRONAUT)
        expect(page.get_by_label("Photo", exact=True)).to_have_value(ASTRONAUT.name)
        expect(page.get_by_text("the known crop")).to_have_count(0)
        tab("Heat map")
        expect(page.get_by_text("Brighter where")).to_be_visible()
        keep(page, "studio_heat")
        tab("Play")
        press(page, "shorter")
        expect(page.get_by_text("Step 1 earned")).to_be_visible()
        keep(page, "studio_play")
        tab("Watch")
        press(page, "Export as GIF")
        with page.expect_download() as download:
            page.get_by_text("Save episode.gif").click()
        assert Image.open(download.value.path()).n_frames > 2
        expect(page.get_by_label("Steps taken")).to_be_visible()
        keep(page, "studio_watch")
        tab("Play")
        press(page, "shorter")
        expect(page.get_by_text("Step 2 earned")).to_be_visible()

        page.get_by_role("button", name="Adjust large.png").click()
        page.keyboard.press("-")
        expect(page.get_by_text("Adjusted and saved")).to_be_visible()
        (before,) = read_crop_rows(tmp_path / "crops.csv")
        page.keyboard.press("Shift+ArrowLeft")  # which JupyterLab must not take for itself
        expect(page.get_by_text(f"saved, {before.box[2] - before.box[0] - 80:.0f} ")).to_be_visible()
        keep(page, "review_in_a_notebook")
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog", name="Adjust the crop")).to_be_hidden()

        command("docmanager:save")
        page.goto(address.replace("notebooks/01_vfn_scorer", "saved") + "&reset")
        picture = page.get_by_alt_text("The episode").first  # untrusted, so it plays by itself
        first, deadline = picture.screenshot(), time.monotonic() + 30
        while picture.screenshot() == first:
            assert time.monotonic() < deadline
        keep(page, "viewer_untrusted")
        page.evaluate("void jupyterapp.commands.execute('notebook:trust')")
        page.locator(".jp-Dialog .jp-mod-accept").click()
        page.evaluate("jupyterapp.serviceManager.kernels.shutdownAll()")
        finished = page.locator("svg text", has_text="Finished").first
        expect(finished).to_be_hidden()
        press(page, "Play")
        expect(finished).to_be_visible()
        page.get_by_label("Steps taken").first.fill("1")
        expect(finished).to_be_hidden()
        keep(page, "viewer_trusted")
