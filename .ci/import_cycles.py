"""Fails if files of a package import each other in a circle, even inside a function or for types alone.

Usage: python .ci/import_cycles.py PACKAGE
"""

import sys
from graphlib import CycleError, TopologicalSorter

import grimp

graph = grimp.build_graph(sys.argv[1], cache_dir=None)
imports = {
    module: sorted(graph.find_modules_directly_imported_by(module)) for module in sorted(graph.modules)
}
try:
    TopologicalSorter(imports).prepare()
except CycleError as error:
    sys.exit("These files import each other in a circle:\n  " + "\n  imports ".join(reversed(error.args[1])))
print(f"No import cycle among {len(imports)} files.")
