"""Tiny generated datasets, under the names that the manual's commands use."""

import json
import shutil
import subprocess

IMAGE_SIZE = 96  # Of draw-demo's images.
DATASET_DIRECTORIES = {
    "photos": ["photos", "images/photos", "pacs/photo", "photo"],
    "sketches": ["art", "labeled-art", "paintings", "gallery", "styles", "images/styles"]
    + ["pacs/sketch", "pacs/cartoon", "pacs/art_painting", "sketch"],
}


def copy_file(file, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, destination)


def write_file(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def write_coco(file, images, prefix=""):
    numbered = list(enumerate(images, 1))
    images = [
        {"id": n, "file_name": prefix + image.name, "width": IMAGE_SIZE, "height": IMAGE_SIZE} for n, image in numbered
    ]
    boxes = [{"id": n, "image_id": n, "category_id": 1, "bbox": [16, 16, 64, 64]} for n, _ in numbered]
    write_file(file, json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "person"}]}))


def write_people_art(directory, images):
    for image in images:
        copy_file(image, directory / "JPEGImages/Drawn" / image.name)
        write_file(
            directory / "Annotations/Drawn" / f"{image.name}.xml",
            f"<annotation><size><width>{IMAGE_SIZE}</width><height>{IMAGE_SIZE}</height></size><object><name>person</name>"
            "<bndbox><xmin>17</xmin><ymin>17</ymin><xmax>80</xmax><ymax>80</ymax></bndbox></object></annotation>",
        )
    write_file(directory / "Annotations/person_test.txt", "".join(f"Drawn/{image.name} 1\n" for image in images))


def write_datasets(directory, demo_directory):
    """Runs draw-demo in `demo_directory`, and copies a few of its images into `directory`."""
    subprocess.run(["draw-demo", demo_directory], check=True)
    for domain, names in DATASET_DIRECTORIES.items():
        for label in ["circle", "star"]:
            for image in sorted((demo_directory / domain / label).iterdir())[:4]:
                for name in names:
                    copy_file(image, directory / name / label / image.name)

    subprocess.run(["write-tiny-transformers", directory], check=True)
    write_file(directory / "classes.txt", "circle: ring, disc\nstar\n")
    artwork = min((directory / "art/star").iterdir())
    write_file(directory / "gallery-corrections.csv", f"file,class,correction\n{artwork},horse,added\n")

    photos = sorted((directory / "photos/star").iterdir())
    copy_file(photos[0], directory / "starry-night.jpg")
    for photo in photos:
        copy_file(photo, directory / "coco/train2017" / photo.name)
    write_coco(directory / "coco/annotations/instances_train2017.json", photos)
    write_coco(directory / "coco.json", photos, "coco/train2017/")
    write_people_art(directory / "PeopleArt", photos)
