"""Runs the `impasto` commands in each page's shell blocks, with options added that make them tiny.

A block starts in its own directory, with manual_data.py's datasets and tiny transformers, and a trained classifier in
`run`. Whatever comes before `impasto` on a line, such as `mpirun`, is left out. IMPASTO_PROGRAMS overrides build/bin.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import manual_data
import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
os.environ["PATH"] = f"{os.environ.get('IMPASTO_PROGRAMS', ROOT / 'build/bin')}:{os.environ['PATH']}"
os.environ.update(HF_HUB_OFFLINE="1", IMPASTO_EMBEDDING_CACHE_GB="0", IMPASTO_TOKEN_CACHE_GB="0")

PLACEHOLDERS = {"DIR": ".", "[JOB]": "stylize-adain"}
CLASSIFIER = {"size": 32, "epochs": 1, "batch_size": 4}
DETECTOR = CLASSIFIER | {"max_size": 32, "pyramid_width": 16, "head_width": 16, "sampled_regions": 16, "proposals": 16}
STYLIZER = {"steps": 1, "batch_size": 1, "crop": 16, "style_size": 16}
BACKBONE = {"--backbone": "random:resnet18"}
LOSS_NETWORK = {"--loss-network": "random:vgg16"}


def find_command_blocks():
    """Returns each distinct block that calls the program, as lists of arguments."""
    locations = {}
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("assets/*.md"), *ROOT.glob("docs/**/*.md")]):
        for token in MarkdownIt().parse(page.read_text()):
            if token.type == "fence" and token.info == "sh":
                lines = [shlex.split(line, comments=True) for line in token.content.replace("\\\n", " ").splitlines()]
                commands = tuple(tuple(line[line.index("impasto") + 1 :]) for line in lines if "impasto" in line)
                locations.setdefault(commands, f"{page.relative_to(ROOT)}:{token.map[0] + 1}")
    return [pytest.param(commands, id=location) for commands, location in locations.items() if commands]


def get_small_settings(arguments):
    """Returns the options and the recipe that make a command cheap."""
    match arguments:
        case ["adapt", *_] if "--photos" in arguments and arguments[arguments.index("--photos") + 1].endswith(".json"):
            return BACKBONE, DETECTOR
        case ["adapt", *_] if "--method" in arguments:
            return BACKBONE, CLASSIFIER
        case ["adapt", *_] if "resnet18" in arguments or "--config" in arguments:
            return BACKBONE | {"--method": "auto"}, CLASSIFIER
        case ["predict" | "eval", "detector-run", *_] if "--classes" in arguments:
            return {"--classes": "person"}, {}
        case ["reproduce", "stylecoco", *_]:
            return BACKBONE | {"--sizes": "0", "--methods": "style"}, DETECTOR
        case ["reproduce", *_]:
            return BACKBONE | {"--methods": "style", "--domains": "sketch", "--seeds": "1"}, {"size": 32, "steps": 1}
        case ["train-stylizer", "adain", *_]:
            return LOSS_NETWORK, STYLIZER | {"photo_size": 16}
        case ["train-stylizer", *_]:
            return LOSS_NETWORK, STYLIZER
        case ["select-styles", *_]:
            return LOSS_NETWORK | {"--size": "16", "-k": "2"}, {}
        case ["bench" | "profile", *_]:
            return {"--seconds": "0.01"}, {}
    return {}, {}


def run_command(command, directory):
    arguments = [PLACEHOLDERS.get(argument, argument) for argument in command]
    if arguments[:2] in (["predict", "built-in"], ["eval", "built-in"]):  # It needs the hub's DINOv2.
        arguments[1] = "detector-run"
    options, recipe = get_small_settings(arguments)
    if recipe:
        (directory / "tiny.toml").write_text("".join(f"{key} = {value}\n" for key, value in recipe.items()))
        options = options | {"--config": "tiny.toml"}
    for option, value in options.items():
        if option in arguments:
            arguments[arguments.index(option) + 1] = value
        else:
            arguments += [option, value]
    result = subprocess.run(["impasto", *arguments], cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0, f"impasto {shlex.join(arguments)}\n{result.stdout}{result.stderr}"


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    manual_data.write_datasets(directory, tmp_path_factory.mktemp("demo"))
    run_command(["adapt", "--photos", "photos", "--method", "photo-only", "-o", "run"], directory)
    detector = "adapt --photos coco.json --backbone dinov2 --size 56 --epochs 1 -o detector-run"
    subprocess.run(["impasto", *detector.split()], cwd=directory, check=True)
    yield directory
    shutil.rmtree(directory)


@pytest.mark.parametrize("commands", find_command_blocks())
def test_commands(commands, data, tmp_path):
    if any("cuda" in command for command in commands):
        pytest.skip("it needs a GPU")
    trains = any(
        command[0] == "reproduce" or command[0] == "adapt" and {"--photos", "--art"} & {*command}
        for command in commands
    )
    shutil.copytree(data, tmp_path, ignore=shutil.ignore_patterns("run") if trains else None, dirs_exist_ok=True)
    for command in commands:
        run_command(command, tmp_path)
    shutil.rmtree(tmp_path)  # Checkpoints are large.
