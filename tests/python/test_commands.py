"""Each function gives the results of its command, on paths and on arrays."""

import csv
import json
import os
import pickle
from pathlib import Path

import impasto
import numpy as np
import pytest
from conftest import CPU, read_pixels, run_command

pytestmark = pytest.mark.usefixtures("workspace")

DETECTOR = {"size": 32, "max_size": 32, "epochs": 1, "batch_size": 2, "pyramid_width": 16, "head_width": 16}
DETECTOR |= {"sampled_regions": 16, "proposals": 16}


def read_csv(file):
    with open(file, newline="") as stream:
        return list(csv.DictReader(stream))


def assert_same_files(first, second):
    assert Path(first).read_bytes() == Path(second).read_bytes()


def without(summary, *keys):
    return {key: value for key, value in summary.items() if key not in keys}


def assert_predictions_match(predictions, rows):
    labels = [(prediction.file, label) for prediction in predictions for label in prediction.labels]
    rows = [row for row in rows if row["class"]]
    assert rows
    for (file, label), row in zip(labels, rows, strict=True):
        assert (file, label.name, f"{label.confidence:.6f}") == (row["file"], row["class"], row["confidence"])
        box = [float(row[edge]) for edge in ["left", "top", "right", "bottom"]] if "left" in row else None
        assert label.box == (box and pytest.approx(box, abs=0.011))


def assert_arrays_match_files(model, **options):
    from_files = model.predict("art", **options)
    from_arrays = model.predict([read_pixels(prediction.file) for prediction in from_files], **options)
    assert from_arrays == [prediction._replace(file=None) for prediction in from_files]


def test_classifier():
    records = []
    summary = impasto.adapt(photos=Path("photos"), art="art", val="art", output="py", on_metrics=records.append, **CPU)
    expected = run_command("adapt --photos photos --art art --val art -o cli")
    assert_same_files("py/model.safetensors", "cli/model.safetensors")
    assert without(summary, "model", "report", "seconds") == without(expected, "model", "report", "seconds")
    assert records == [json.loads(line) for line in Path("py/metrics.jsonl").read_text().splitlines()] != []

    assert impasto.evaluate("cli", "photos", top_k=2, **CPU) == run_command("eval cli photos --top-k 2")
    summary = impasto.predict("py", ["art"], output="py.csv", top_k=2, report="gallery.html", **CPU)
    run_command("predict cli art -o cli.csv --top-k 2")
    assert_same_files("py.csv", "cli.csv")
    assert (summary["pictures"], summary["report"]) == (8, "gallery.html")
    assert_predictions_match(impasto.predict("py", "art", top_k=2, **CPU), read_csv("cli.csv"))

    model = impasto.load(Path("py"), **CPU)
    assert model.classes == ["boat", "horse"]
    assert_arrays_match_files(model, top_k=2)
    assert model.predict([]) == []


def test_class_list():
    Path("classes.txt").write_text("horse <http://example.org/horse>: pony\nboat\n")
    impasto.adapt(art="art", classes=Path("classes.txt"), output="run", **CPU)
    [prediction] = impasto.predict("run", "art/boat/0.png", classes="horse", min_confidence=0, **CPU)
    assert [(label.name, label.identifier) for label in prediction.labels] == [("horse", "http://example.org/horse")]
    impasto.predict("run", "art", output="sidecars", format="xmp", min_confidence=0, **CPU)
    assert len(list(Path("sidecars").rglob("*.xmp"))) == 8


def test_detector():
    impasto.adapt(
        photos="boxes.json", method="photo-only", backbone="random:resnet18", config=DETECTOR, output="run", **CPU
    )
    run_command("predict run art -o cli.csv --min-confidence 0.01 --top-k 3")
    model = impasto.load("run", **CPU)
    assert_predictions_match(model.predict("art", min_confidence=0.01, top_k=3), read_csv("cli.csv"))
    assert [len(p.labels) > 0 for p in model.predict(np.zeros((2, 30, 50, 3), np.uint8), min_confidence=0)] == [
        True
    ] * 2


def test_index_search_and_embed():
    assert impasto.index("art", output="py", **CPU).keys() == run_command("index art -o cli").keys()
    for query, option in [
        ({"text": "horse"}, "--text horse"),
        ({"image": "photos/boat/1.png"}, "--image photos/boat/1.png"),
    ]:
        expected = run_command(f"search cli {option} -k 5")["results"]
        results = impasto.search("py", k=5, **query, **CPU)
        assert results == [(result["file"], pytest.approx(result["score"], abs=1e-5)) for result in expected]
    assert impasto.search("py", image=read_pixels("photos/boat/1.png"), k=5, **CPU) == results

    embedder = impasto.Embedder(**CPU)
    vectors, files = embedder.embed("art")
    [text] = embedder.embed_texts("horse")
    cosines = vectors @ text / np.linalg.norm(vectors, axis=1) / np.linalg.norm(text)
    scores = dict(impasto.search("py", text="horse", **CPU))
    assert [scores[os.path.abspath(file)] for file in files] == pytest.approx(cosines, abs=1e-3)
    np.testing.assert_array_equal(impasto.embed([read_pixels(file) for file in files], **CPU).vectors, vectors)


def test_stylize():
    options = {"alpha": 0.5, "content_size": 36, "style_size": 32, "crop": 34, **CPU}
    impasto.stylize("photos/boat", "art/horse/1.png", output="py", **options)
    run_command(
        "stylize photos/boat --styles art/horse/1.png -o cli --alpha 0.5 --content-size 36 --style-size 32 --crop 34"
    )
    [expected] = Path("cli").glob("0*.png")
    assert_same_files(Path("py") / expected.name, expected)
    photo, style = Path("photos/boat/0.png"), "art/horse/1.png"
    for images in [(photo, style), (read_pixels(photo), read_pixels(style))]:
        np.testing.assert_array_equal(impasto.stylize(*images, **options), read_pixels(expected))


def test_strides():
    embedder = impasto.Embedder("dinov2", **CPU)
    pixels = np.random.default_rng(0).integers(0, 256, (60, 50, 3), np.uint8)
    views = [pixels[::-1, ::2, ::-1], pixels.transpose(1, 0, 2), np.broadcast_to(pixels[:, :, :1], pixels.shape)]
    np.testing.assert_array_equal(
        embedder.embed(views).vectors, embedder.embed([view.copy() for view in views]).vectors
    )
    batch = np.asfortranarray([pixels, 255 - pixels])
    np.testing.assert_array_equal(embedder.embed(batch).vectors[:1], embedder.embed(pixels).vectors)


def test_skipped_files_and_names_that_are_not_utf8():
    name = os.fsdecode(b"art/caf\xe9.png")
    os.rename("art/boat/0.png", name)
    Path(os.fsdecode(b"art/corrupt\xe9.png")).write_text("not an image")
    with pytest.warns(impasto.SkippedFilesWarning, match="skipped art/corrupt") as caught:
        vectors, files = impasto.Embedder(verbose=False, **CPU).embed("art")
    assert len(vectors) == len(files) == 8 and name in files
    assert caught[0].filename == __file__
    assert len(pickle.loads(pickle.dumps(caught[0].message)).messages) == 1
    with pytest.raises(impasto.UnreadableFileError, match="art/corrupt"):
        impasto.stylize(os.fsdecode(b"art/corrupt\xe9.png"), name, style_size=16, **CPU)


PIXELS = np.zeros((8, 8, 3), np.uint8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: impasto.embed(PIXELS / 255), impasto.UsageError, "dtype uint8.*got float64"),
        (lambda: impasto.embed(PIXELS[:, :, 0]), impasto.UsageError, r"\(height, width, 3\), got \(8, 8\)"),
        (lambda: impasto.embed(PIXELS.transpose(2, 0, 1)), impasto.UsageError, r"got \(3, 8, 8\)"),
        (lambda: impasto.embed(PIXELS[:0]), impasto.UsageError, "non-empty"),
        (lambda: impasto.embed([PIXELS, "art"]), TypeError, "either paths or arrays"),
        (lambda: impasto.embed(5), TypeError, "got int"),
        (lambda: impasto.embed("art", threads=0), impasto.UsageError, "threads must be from 1"),
        (lambda: impasto.embed("art", device="tpu"), impasto.UsageError, "tpu"),
        (lambda: impasto.embed("art", thread=1), TypeError, "unexpected keyword argument 'thread'"),
        (lambda: impasto.load("missing"), impasto.Error, "missing"),
        (lambda: impasto.adapt(photos="photos", output="run", config={"epoch": 1}), impasto.UsageError, "epoch"),
        (lambda: impasto.adapt(photos="photos", output="run", checkpoint_every=-1), impasto.UsageError, "0 or more"),
        (lambda: impasto.adapt(photos="photos", output=""), impasto.UsageError, "empty"),
        (lambda: impasto.predict("run", PIXELS, output="tags.csv"), impasto.UsageError, "needs image files"),
        (lambda: impasto.predict("run", "art", report="gallery.html"), impasto.UsageError, "`report` needs `output`"),
        (lambda: impasto.stylize("art", "art", output="painted", seed=-1), impasto.UsageError, "seed.*-1"),
        (lambda: impasto.search("index"), impasto.UsageError, "exactly one"),
        (lambda: impasto.stylize(PIXELS), impasto.UsageError, "a style is required"),
        (lambda: impasto.stylize(PIXELS, PIXELS, alpha=2), impasto.UsageError, "alpha"),
        (lambda: impasto.stylize("photos", "art"), impasto.UsageError, "needs `output`"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
