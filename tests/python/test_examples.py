"""Runs the Python blocks of docs/python.md in order, in one namespace."""

import importlib.util
import shutil

from conftest import ROOT
from markdown_it import MarkdownIt


def test_examples(workspace):
    shutil.copy("photos/horse/0.png", "horse.png")
    shutil.copy("art/boat/0.png", "starry-night.png")
    page = ROOT / "docs/python.md"
    blocks = [token for token in MarkdownIt().parse(page.read_text()) if token.info == "python"]
    assert blocks
    namespace = {}
    for block in blocks:
        if "torch" not in block.content or importlib.util.find_spec("torch"):
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), namespace)
