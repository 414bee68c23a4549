"""What import-linter, which holds the layers themselves, cannot see."""

import ast
from collections import Counter

from tests.support.app import ROOT

MODULES = {
    path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_text("utf-8"))
    for path in (ROOT / "esci_mlops").rglob("*.py")
}


def nodes(kind):
    return (
        (at, node)
        for at, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, kind)
    )


def test_no_package_imports_anothers_private_modules():
    imports = ((at, node.module.split(".")) for at, node in nodes(ast.ImportFrom))
    assert not [
        (at, parts)
        for at, parts in imports
        if parts[0] == "esci_mlops"
        and parts[1:2] != [at[1]]
        and any(part.startswith("_") for part in parts[2:])
    ]


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in nodes(ast.ClassDef) if not node.name.startswith("_"))
    assert not [name for name, count in names.items() if count > 1]
