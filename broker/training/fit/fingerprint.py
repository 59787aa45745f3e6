"""Fingerprints of the code and the weights that a result depends on."""

import ast
import hashlib
from functools import cache
from pathlib import Path

import broker

# Files and folders of the package.
DRAWING = (
    "photometry",
    "context",
    "gp",
    "classifier",
    "training/augment",
    "training/data",
    "training/kinds.py",
)
FITTING = ("training/fit",)


def without_remarks(source: str) -> str:
    """The code in a standard layout, without its comments and docstrings."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return ast.unparse(tree)


@cache
def fingerprint(parts: tuple[str, ...], package: Path = Path(broker.__file__).parent) -> str:
    paths = (package / part for part in parts)
    files = sorted(file for path in paths for file in (*path.rglob("*.py"), path) if file.is_file())
    code = (without_remarks(file.read_text(encoding="utf-8")) for file in files)
    return hashlib.sha256("\0".join(code).encode()).hexdigest()


def named_with_hash(weights: Path) -> str:
    """How a card names a file of weights that training started from."""
    digest = hashlib.sha256(weights.read_bytes()).hexdigest()
    return f"{weights.resolve().parent.name}/{weights.name}, sha256 {digest}"
