"""Which small faults no test notices: `make mutate`, or `make mutate ONLY="join layer"`.

The faults are Cosmic Ray's, because mutmut 3 skips properties. Its runner would start Python and the whole suite for
each fault. Here a fault gets a forked process and the tests that reach it, and no source file is changed.
"""

import gc
import importlib
import os
import pickle
import re
import signal
import sys
import tempfile
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path

import parso
import pytest
from cosmic_ray.ast import ast_nodes
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator, operator_names

NETWORK = ["tests/network", "tests/test_graph.py"]
KINDS = sorted(Path("tidl_logparse/simulation/kinds").glob("[a-z]*.py"))
MODULES = {
    **{f"network/{name}": ["tests/network", "tests/accuracy"] for name in ("widening", "harms")},
    **{
        f"simulation/{name}": ["tests/simulation"]
        for name in ("calibration", "quantiser", "kernel", "folding", "geometry")
    },
    **{f"simulation/kinds/{path.stem}": ["tests/simulation"] for path in KINDS},
    **{f"accuracy/{name}": ["tests/accuracy"] for name in ("search", "searcher", "plain_options", "list_search")},
    **{
        f"accuracy/verification/{name}": ["tests/accuracy", "tests/simulation"]
        for name in ("model", "options", "replay")
    },
    **{f"network/{name}": [*NETWORK, "tests/accuracy"] for name in ("network", "layer")},
    **{f"network/{name}": [*NETWORK, "tests/grammars"] for name in ("subgraph", "sources", "merge")},
    **{name: ["tests/findings", "tests/grammars"] for name in ("findings/verdict", "log/messages")},
}
# One replacement for each operator, where Cosmic Ray has up to eleven.
OPERATORS = re.compile(
    r"_(Add_Sub|Sub_Add|Mul_Div|Div_Mul|FloorDiv_Mul|BitOr_BitAnd|Eq_NotEq|NotEq_Eq|Lt_LtE|LtE_Lt|Gt_GtE|GtE_Gt"
    r"|Is_IsNot|IsNot_Is|Delete_Not)$|True|AndWithOr|OrWithAnd|Continue|NumberReplacer|ZeroIteration|AddNot"
)
SLOW_SECONDS = 5
"""Slower tests are left out, since each fault that survives would have to wait for them."""


def is_left_out(node):
    """Annotations, the wording of messages, and a star that is no multiplication."""
    if node == "*" and node.parent.type != "term":
        return True
    while parent := node.parent:
        before = node.get_previous_sibling()
        is_annotation = before == "->" or (before == ":" and parent.type in ("annassign", "tfpdef"))
        if is_annotation or parent.type == "fstring":
            return True
        node = parent
    return False


def mutants(source):
    """The line number and the whole new source of each."""
    nodes, found = list(ast_nodes(parso.parse(source))), []
    for operator in (get_operator(name)() for name in sorted(operator_names()) if OPERATORS.search(name)):
        places = [(node, start) for node in nodes for start, _ in operator.mutation_positions(node)]
        for at, (node, start) in enumerate(places):
            if not is_left_out(node) and (node, start) not in places[:at]:
                with suppress(SyntaxError):  # such as `not` before `:=`
                    compile(mutant := mutate_code(source, operator, at), "mutant", "exec")
                    found.append((start[0], mutant))
    return sorted(found)


def forked(work, *arguments, seconds):
    """What `work` returns, or None if it crashes or hangs."""
    with tempfile.TemporaryFile() as result:
        if not (child := os.fork()):
            try:
                signal.alarm(seconds)
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                pickle.dump(work(*arguments), result)
                result.flush()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        result.seek(0)
        return pickle.loads(data) if (data := result.read()) else None


class Session:
    """A pytest plugin that runs the given tests in their order, or else all, and notes how each went."""

    def __init__(self, paths, tests=None):
        self.tests, self.failed, self.seconds, self.lines, self.called = tests, [], {}, {}, set()
        self.options = [*paths, "--assert=plain", "--tb=no", "-pno:cacheprovider", *["-x"] * bool(tests)]

    def run(self):
        with tempfile.TemporaryDirectory() as folder:
            return pytest.main([*self.options, f"--basetemp={folder}"], [self])

    def pytest_collection_modifyitems(self, items):
        by_id = {item.nodeid: item for item in items}
        items[:] = [by_id[test] for test in self.tests or by_id]

    def pytest_runtest_logreport(self, report):
        self.failed += [report.nodeid] * report.failed
        if report.when == "call":
            self.seconds[report.nodeid] = report.duration
            self.lines[report.nodeid] = {(code.co_filename, at) for code in self.called for *_, at in code.co_lines()}
            self.called.clear()


def survey(paths, folders):
    """The tests that fail as it is; and the other quick ones, with the lines of the functions that each calls."""
    session = Session(folders)
    session.pytest_collection_finish = lambda: sys.settrace(
        lambda frame, *_: session.called.add(frame.f_code) if frame.f_code.co_filename in paths else None
    )
    session.run()
    quick = [test for test in sorted(session.seconds, key=session.seconds.get) if session.seconds[test] < SLOW_SECONDS]
    return session.failed, {test: session.lines[test] for test in quick if test not in session.failed}


def failures(path, source, tests):
    plain = SourceFileLoader.get_code
    SourceFileLoader.get_code = lambda loader, name: (
        compile(source, path, "exec") if loader.path == path else plain(loader, name)
    )
    # The first few, which caught the last faults, mostly save collecting the rest.
    for batch in filter(None, (tests[:3], tests[3:])):
        session = Session(dict.fromkeys(test.partition("::")[0] for test in batch), batch)
        if session.run():
            return session.failed or ["import"]
    return []


def score(module, path, reached):
    source, survivors = Path(path).read_text(), 0
    order = [test for test in reached if test.startswith(tuple(MODULES[module]))]
    if not order or forked(failures, path, source, order, seconds=600) != []:
        sys.exit(f"The tests of {module} do not pass without a fault.")
    for line, mutant in (faults := mutants(source)):
        tests = [test for test in order if (path, line) in reached[test]] or order
        failed = forked(failures, path, mutant, tests, seconds=30)
        if failed == []:
            survivors += 1
            print(f"  {module}.py:{line}: {mutant.splitlines()[line - 1].strip()}", flush=True)
        order.sort(key=lambda test: test not in (failed or ()))
    print(f"{module}.py: {len(faults) - survivors} of {len(faults)} faults are caught", flush=True)


def main(only):
    os.environ |= {"TIDL_CORPUS": "/none", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENBLAS_NUM_THREADS": "1"}
    sys.dont_write_bytecode = False
    # What no fault changes is loaded once for all processes.
    for name in ("pandas", "networkx", "matplotlib", "hypothesis", "typer", "rich.table", "tidl_grammars.files"):
        importlib.import_module(name)
    gc.freeze()
    chosen = [module for module in MODULES if not only or Path(module).name in only]
    paths = {str(Path(f"tidl_logparse/{module}.py").resolve()): module for module in chosen}
    folders = sorted({folder for module in chosen for folder in MODULES[module]})
    broken, reached = forked(survey, paths, folders, seconds=600)
    for test in broken:
        print(f"Left out, because it fails without a fault: {test}")
    for path, module in paths.items():
        score(module, path, reached)


if __name__ == "__main__":
    main(sys.argv[1:])
