"""Removes each label-propagation step and each gate rule in turn, and lists those that no test misses.

The steps are found in the source, not listed by hand: each side of a join of labels, each `under`, each
`taint`, each label given to a new value, and in the gate each `yield` and each side of a condition.
"""

import ast
import copy
import importlib.machinery
import os
import re
import signal
import sys
import tempfile
from multiprocessing import Pool
from pathlib import Path

import pydantic  # noqa: F401  imported once here, for all children
import pytest

ROOT = Path(__file__).parents[1]
PLAN = "machine values loops operators methods functions expressions statements arguments calls codec effects"
FILES = [ROOT / f"services/orchestrator/plan/{name}.py" for name in PLAN.split()]
GATE = ROOT / "services/backchannel/gate.py"
TESTS = ["test_flows.py", "test_gate.py", "test_noninterference.py"]
LABEL = re.compile(
    r"\b(label|shape|frame|order|pc|its|base|carried|condition|whole|query|chosen|seen|entry|place|PENDING)\b"
)


def is_label(node):
    return bool(LABEL.search(ast.unparse(node)))


def removals(node, in_gate):
    """What `node` could be replaced with."""
    nothing, public = ast.Pass(), ast.parse("__import__('pratique').core.labels.PUBLIC").body[0].value
    match node:
        case ast.BoolOp(values=values) if in_gate:
            yield from (ast.BoolOp(node.op, [*values[:n], *values[n + 1 :]] * 2) for n in range(len(values)))
        case ast.Expr(value=ast.Yield()) if in_gate:
            yield ast.Expr(ast.YieldFrom(ast.Tuple([], ast.Load())))
        case _ if in_gate:
            pass
        case ast.BinOp(op=ast.BitOr()) if is_label(node):
            yield from (node.left, node.right)
        case ast.AugAssign(op=ast.BitOr()) if is_label(node.target):
            yield nothing
        case ast.Call(func=ast.Attribute(attr="under")):
            yield node.func.value
        case ast.Expr(
            value=ast.Call(func=ast.Attribute(attr="taint" | "taint_heap" | "taint_stores" | "branch"))
        ):
            yield nothing
        case ast.Call(args=[first, label, *rest]) if re.search(
            r"(Value|box|wrap|change)$", ast.unparse(node.func)
        ):
            if is_label(label):
                yield ast.Call(node.func, [first, public, *rest], node.keywords)
        case ast.keyword(arg="order"):
            yield ast.keyword("order", public)
        case ast.keyword(arg="assigned" | "boxes" | "heap" | "stores" | "jumps"):
            yield ast.keyword(node.arg, ast.parse("frozenset()").body[0].value)


def mutants():
    for path in [*FILES, GATE]:
        tree = ast.parse(path.read_text())
        for index, node in enumerate(ast.walk(tree)):
            for new in removals(node, path == GATE):
                where = f"{path.name}:{node.lineno}: {ast.unparse(node)[:90]} -> {ast.unparse(new)[:60]}"
                yield where, str(path), index, new


def survives(mutant):
    where, path, index, new = mutant
    tree = ast.parse(Path(path).read_text())
    old = list(ast.walk(tree))[index]

    class Replace(ast.NodeTransformer):
        def visit(self, node):
            return copy.deepcopy(new) if node is old else self.generic_visit(node)

    code = compile(ast.unparse(Replace().visit(tree)), path, "exec")
    loader, original = importlib.machinery.SourceFileLoader, importlib.machinery.SourceFileLoader.get_code
    loader.get_code = lambda self, name: code if Path(self.path).samefile(path) else original(self, name)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        tests = [str(ROOT / "tests/unit" / name) for name in TESTS]
        options = ["-xq", "--noconftest", "--tb=no", "-p", "no:cacheprovider", *sys.argv[1:]]
        return where if pytest.main([*tests, *options]) == 0 else None


def main():
    found = list(mutants())
    unchanged = ("unchanged", str(GATE), 1, ast.parse(GATE.read_text()).body[0])
    with Pool(maxtasksperchild=1) as pool:
        assert pool.apply(survives, [unchanged]), "the tests must pass on the unchanged code"
        survivors = 0
        for where in filter(None, pool.imap(survives, found)):
            survivors += 1
            print(where, flush=True)
    print(f"{len(found) - survivors} of {len(found)} removals made a test fail")


if __name__ == "__main__":
    main()
