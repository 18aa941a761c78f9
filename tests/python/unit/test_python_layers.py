"""The Python package has layers: no module, folder or package imports one that imports it."""

import ast
import functools
import graphlib
import os
import subprocess
import sys
from collections import defaultdict

import pytest
from conftest import ROOT

SOURCES = ROOT / "runners" / "python"


def imports_under(root):
    """Yields (importer, imported) as tuples of path parts, wherever in a file the import stands."""

    def module_named(name):
        parts = tuple(name.split("."))
        found = (p for p in (parts, (*parts, "__init__")) if p in files)
        return next(found, None)

    files = {f.relative_to(root).with_suffix("").parts: f for f in root.rglob("*.py")}
    for importer, file in files.items():
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                modules = [module_named(alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                modules = [module_named(name) or module_named(node.module) for name in names]
            else:
                continue
            yield from ((importer, module) for module in modules if module)


@functools.cache
def edges_under(root):
    return list(imports_under(root))


def modules(importer, imported):
    return importer, imported


def folders(importer, imported):
    return importer[:-1], imported[:-1]


def packages(importer, imported):
    """Takes each side with all that it contains, from the level at which the two paths part."""
    depth = len(os.path.commonprefix([importer, imported])) + 1
    return importer[:depth], imported[:depth]


def cycle_among(nodes_of, root):
    graph = defaultdict(set)
    for edge in edges_under(root):
        importer, imported = ("/".join(node) for node in nodes_of(*edge))
        graph[importer] |= {imported} - {importer}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return " is imported by ".join(error.args[1])
    return None


@pytest.mark.parametrize("nodes_of", [modules, folders, packages])
def test_imports_form_no_cycle(nodes_of):
    assert cycle_among(nodes_of, SOURCES) is None


def test_a_cycle_between_packages_is_found_even_through_a_local_import(tmp_path):
    sources = {"a/x/one": "import b.two", "b/two": "def f():\n from a.y import z", "a/y/z": ""}
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / f"{name}.py").write_text(text)
    assert cycle_among(modules, tmp_path) is None
    assert cycle_among(packages, tmp_path)


def test_the_hook_imports_little_into_a_process_that_is_no_worker():
    slow = {"torch", "dataclasses", "inspect", "json", "socket", "tempfile", "threading"}
    code = f"import sys, sitecustomize; assert not (found := {slow} & set(sys.modules)), found"
    env = {"PYTHONPATH": f"{SOURCES / 'hook'}:{SOURCES}"}
    subprocess.run([sys.executable, "-S", "-c", code], env=env, check=True)
