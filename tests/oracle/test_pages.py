"""The report and the gallery, as Chromium shows them."""

import csv
import json
import os
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

PROGRAMS = Path(os.environ.get("IMPASTO_PROGRAMS", Path(__file__).parents[2] / "build/bin"))
MARKUP = "<b>x<img src=x onerror=alert(1)><!--<script>"
FORMULA = "=SUM(A1)"
NONE = "(none of these)"
TRAINING_OPTIONS = ["--method", "style", "--backbone", "random:resnet18", "--size", "32"]

OpenPage = Callable[[Path], AbstractContextManager[Page]]


def run_impasto(directory, *arguments):
    command = [PROGRAMS / "impasto", *arguments, "--json", "--device", "cpu"]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    assert result.returncode in (0, 3), result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """The demo dataset with class names that need escaping, and a run trained on it."""
    directory = tmp_path_factory.mktemp("pages")
    subprocess.run([PROGRAMS / "draw-demo", directory], check=True)
    for domain in ("photos", "sketches"):
        (directory / domain / "star").rename(directory / domain / MARKUP)
        (directory / domain / "square").rename(directory / domain / FORMULA)
    options = [*TRAINING_OPTIONS, "--epochs", "3"]
    run_impasto(directory, "adapt", "--photos", "photos", "--art", "sketches", "-o", "run", *options)
    return directory


@pytest.fixture(scope="module")
def open_page():
    """Opens a page, which must raise no error and request only local files."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        @contextmanager
        def open_checked_page(path):
            page = browser.new_page(offline=True)
            errors = []
            page.on("pageerror", errors.append)
            page.on("dialog", errors.append)
            page.on("request", lambda request: request.url.startswith(("file:", "data:")) or errors.append(request))
            page.goto(path.as_uri())
            yield page
            assert not errors
            assert page.locator("img[onerror]").count() == 0
            page.close()

        yield open_checked_page


def get_image_widths(images):
    return images.evaluate_all("all => Promise.all(all.map(one => one.decode().then(() => one.naturalWidth)))")


def test_report_shows_evaluation_examples_and_any_metric(directory, open_page):
    with (directory / "run/metrics.jsonl").open("a") as metrics:
        metrics.write('{"step":30,"shares":[0.1,0.2,0.3,0.4],"kept":{"</script>":1},"remark":"text"}\n')
        metrics.write('{"step":30,"share_of_St. John":0.75,"share_of_dog":0.25}\n')
    evaluation = run_impasto(directory, "eval", "run", "sketches")
    with open_page(directory / "run/report.html") as page:
        assert page.locator(".metrics strong").first.inner_text() == f"{evaluation['top1']:.1%}"
        assert sum(int(cell or 0) for cell in page.locator(".matrix td").all_inner_texts()) == evaluation["pictures"]
        assert MARKUP in page.locator(".matrix th").all_text_contents()
        assert page.locator(".errors img").count() == min(30, round((1 - evaluation["top1"]) * evaluation["pictures"]))
        titles = ["class loss", "domain loss", "shares", "kept", "class fractions"]
        assert page.locator(".chart h3").all_inner_texts() == titles
        assert "St. John: 0.75" in page.locator(".chart").last.inner_text()
        assert FORMULA in page.locator(".chart").nth(2).inner_text()
        assert page.locator(".example img").count() == 8 * 3
        assert min(get_image_widths(page.locator("img"))) >= 32
        assert '"random:resnet18"' in page.locator(".recipe").inner_text()


def test_boxes_are_drawn_at_their_coordinates(tmp_path, open_page):
    Image.new("RGB", (200, 100)).save(tmp_path / "a.tif")
    box = {"image_id": 1, "category_id": 1, "bbox": [50, 25, 100, 25]}
    images, categories = [{"id": 1, "file_name": "a.tif"}], [{"id": 1, "name": MARKUP}]
    (tmp_path / "ground_truth.json").write_text(
        json.dumps({"images": images, "categories": categories, "annotations": [box]})
    )
    (tmp_path / "detections.json").write_text("[]")
    run_impasto(tmp_path, "eval", "--detections", "detections.json", "ground_truth.json", "--report", "scores.html")
    with open_page(tmp_path / "scores.html") as page:
        image, false_negative = page.locator(".errors img").bounding_box(), page.locator(".box.dashed").bounding_box()
        rendered = [
            false_negative["x"] - image["x"],
            false_negative["y"] - image["y"],
            false_negative["width"],
            false_negative["height"],
        ]
        assert [200 * length / image["width"] for length in rendered] == pytest.approx(box["bbox"], abs=1)


def test_gallery_filters_as_the_csv_does_and_shows_scans(directory, open_page):
    (directory / "scans").mkdir()
    Image.new("CMYK", (900, 600), (0, 255, 255, 0)).save(directory / "scans/ink #1?.jpg")
    Image.new("I;16", (600, 900), 30000).save(directory / "scans/deep.tif")
    (directory / "scans/empty.png").touch()
    run_impasto(directory, "predict", "run", "sketches", "scans", "-o", "tags.csv", "--report", "out/gallery.html")
    rows = list(csv.DictReader((directory / "tags.csv").open()))
    with open_page(directory / "out/gallery.html") as page:
        assert "1 file could not be read" in page.locator("#skipped").inner_text()
        page.fill("#search", "SCANS/")
        assert sorted(get_image_widths(page.locator("#cards img"))) == [213, 320]
        page.locator("#cards .card", has_text="ink").click()
        page.locator("#viewer img[src^='file:']").wait_for()
        assert get_image_widths(page.locator("#viewer img")) == [900]
        page.keyboard.press("Escape")

        page.fill("#search", "")
        middle = sorted(rows, key=lambda row: row["confidence"])[len(rows) // 2]
        min_percent = int(100 * float(middle["confidence"]))
        page.locator("#classes button", has_text=middle["class"].lstrip("'")).click()
        page.fill("#min-score", str(min_percent))
        with page.expect_download() as download:
            page.click("#save")
        saved = csv.DictReader(download.value.path().open(encoding="utf-8-sig"))
        expected = [
            row for row in rows if row["class"] == middle["class"] and 100 * float(row["confidence"]) >= min_percent
        ]
        assert {(row["file"], row["class"]) for row in saved} == {(row["file"], row["class"]) for row in expected}
        assert page.locator("#cards .card").count() == len(expected)


def test_large_gallery_renders_one_page_from_thumbnail_files(directory, open_page):
    run_impasto(directory, "predict", "run", *["sketches"] * 21, "-o", "many.csv", "--report", "many.html")
    page_file = directory / "many.html"
    last = next(line for line in reversed(page_file.read_text().splitlines()) if line.startswith('["'))
    rng = random.Random(0)
    extra_records = [[f"{n}.jpg", "0/0.thumb", 96, 96, [[n % 4, rng.random()]]] for n in range(100_000 - 2100)]
    page_file.write_text(page_file.read_text().replace(last, "\n".join([last, *map(json.dumps, extra_records)])))
    with open_page(page_file) as page:
        assert page.inner_text("#count") == "100,000 images"
        page.click("#next")
        assert page.locator("#cards .card").count() == 120
        assert get_image_widths(page.locator("#cards img").first)[0] > 0
        page.fill("#search", "97777")
        assert page.inner_text("#count") == "1 image"
        page.click("#start-review")
        page.keyboard.press("n")
        page.reload()
        assert page.inner_text("#review-count").startswith("1 of ")


def save_corrections(page: Page, path: Path) -> dict[str, set[str]]:
    """Returns the class cells by file."""
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path)
    cells: dict[str, set[str]] = {}
    for row in csv.DictReader(path.open(encoding="utf-8-sig")):
        cells.setdefault(row["file"], set()).add(row["class"])
    return cells


def get_viewed_file(page: Page, directory: Path) -> str:
    return str(directory.resolve() / page.inner_text("#panel a"))


@pytest.fixture
def collection(directory: Path, tmp_path: Path) -> Path:
    """Six images, and gallery.html with the predictions of `directory`'s run."""
    (tmp_path / "art").mkdir()
    for index, file in enumerate(sorted((directory / "sketches").glob("*/*"))[::17]):
        shutil.copy(file, tmp_path / f"art/-{index}, é{file.suffix}")
    run_impasto(tmp_path, "predict", directory / "run", "art", "-o", "tags.csv", "--report", "gallery.html")
    return tmp_path


def test_keyboard_corrections_are_saved_as_a_dataset(collection: Path, open_page: OpenPage) -> None:
    predictions = list(csv.DictReader((collection / "tags.csv").open()))
    table = collection / "Downloads/corrections.csv"
    with open_page(collection / "gallery.html") as page:
        page.keyboard.press("r")
        accepted = get_viewed_file(page, collection)
        page.keyboard.press("Enter")
        unrelated = get_viewed_file(page, collection)
        page.keyboard.press("n")
        retagged = get_viewed_file(page, collection)
        page.keyboard.type("tsum\n")
        page.keyboard.type("tonerror")
        page.keyboard.press("Shift+Enter")
        page.keyboard.press("ArrowRight")
        undone = get_viewed_file(page, collection)
        page.keyboard.type("nu")
        assert get_viewed_file(page, collection) == undone

        accepted_class = next(row["class"] for row in predictions if accepted.endswith(row["file"]))
        expected = {accepted: {accepted_class}, unrelated: {NONE}, retagged: {"'" + FORMULA, MARKUP}}
        assert save_corrections(page, table) == expected
        page.reload()
        assert save_corrections(page, table) == expected

    check = run_impasto(table.parent, "check", table.name)
    assert (check["pictures"], check["pictures_with_several_labels"]) == (3, 1)
    assert check["classes"].keys() == {accepted_class.lstrip("'"), FORMULA, MARKUP}

    with open_page(collection / "gallery.html") as page:  # Another browser profile.
        assert page.locator(".card.reviewed").count() == 0
        page.set_input_files("#corrections-file", table)
        expect(page.locator(".card.reviewed")).to_have_count(3)
        assert save_corrections(page, table) == expected
        page.click("#undo")
        assert page.locator(".card.reviewed").count() == 0


def rewrite_gallery(path: Path, edit: Callable[[list], None]) -> None:
    """Calls `edit` with the page's records."""
    lines = path.read_text().split("\n")
    indices = [index for index, line in enumerate(lines) if line.startswith(('{"title"', '["'))]
    records = [json.loads(lines[index]) for index in indices]
    edit(records)
    for index, record in zip(indices, records, strict=True):
        lines[index] = json.dumps(record).replace("<", "\\u003c")
    path.write_text("\n".join(lines))


def test_review_starts_with_the_least_certain_and_keeps_any_class_name(collection: Path, open_page: OpenPage) -> None:
    names = ["007", 'sea; "calm", blue', "NA", "'t Hof"]
    rewrite_gallery(collection / "gallery.html", lambda records: records[0].update(classes=names, kind="tags"))
    rewrite_gallery(collection / "gallery.html", lambda records: records[5][5].update(uncertainty=2))
    with open_page(collection / "gallery.html") as page:
        page.locator(".chip button").first.click()
        page.keyboard.press("r")
        page.keyboard.press("Escape")
        page.locator("#cards .card").first.click()
        assert page.inner_text("#panel h2").startswith("-4, ")
        page.keyboard.type("1234")
        save_corrections(page, collection / "corrections.csv")
    assert run_impasto(collection, "check", "corrections.csv")["classes"] == dict.fromkeys(names, 1)


def test_corrections_follow_the_images_and_the_classes(directory: Path, collection: Path, open_page: OpenPage) -> None:
    def count_reviewed(images: str, edit: Callable[[list], None] = lambda records: None) -> int:
        options = ["-o", "new.csv", "--report", "new.html", "--top-k", "2", "--overwrite"]
        run_impasto(collection, "predict", directory / "run", images, *options)
        rewrite_gallery(collection / "new.html", edit)
        page.goto((collection / "new.html").as_uri())
        return page.locator(".card.reviewed").count()

    with open_page(collection / "gallery.html") as page:
        page.keyboard.type("r" + "n" * 6)
        shutil.copy(next((directory / "photos").glob("*/*")), collection / "art")
        assert count_reviewed("art/../art") == 6
        assert count_reviewed("art", lambda records: records[0]["classes"].append("boat")) == 6
        assert count_reviewed("art", lambda records: records[0].update(classes=list("abcd"))) == 0
        shutil.copytree(collection / "art", collection / "other")
        assert count_reviewed("other") == 0
        replaced = next((collection / "art").glob("-0*"))
        Image.new("RGB", (32, 32)).save(replaced)
        assert count_reviewed("art") == 5


@pytest.fixture
def running_report(directory: Path, tmp_path: Path) -> Iterator[Path]:
    options = [*TRAINING_OPTIONS, "--epochs", "10000", "--checkpoint-every", "0", "--threads", "1", "--device", "cpu"]
    command = [PROGRAMS / "impasto", "adapt", "--photos", "photos", "--art", "sketches", "-o", tmp_path / "run"]
    with subprocess.Popen([*command, *options], cwd=directory, stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "run/report.html").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
        yield tmp_path / "run/report.html"
        process.kill()


def test_report_refreshes_during_a_run(running_report: Path, open_page: OpenPage) -> None:
    with open_page(running_report) as page:
        first_heading = page.inner_text("#progress h2")
        expect(page.locator("#progress h2")).not_to_have_text(first_heading, timeout=60_000)
        expect(page.locator(".chart h3").first).to_have_text("class loss")
