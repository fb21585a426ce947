"""No module imports itself by way of others, even for a type's sake or inside a function."""

import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import grimp


def test_there_is_no_import_circle():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    graph = grimp.build_graph(*project["tool"]["importlinter"]["root_packages"], cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    # It raises for a circle, and names its modules.
    order = list(TopologicalSorter(imports).static_order())

    assert order.index("iris_runtime.loop") < order.index("iris.harness")
