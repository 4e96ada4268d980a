"""Removes each step that gives or passes on a label, and each gate rule, and lists those that no test misses.

The steps are found in the source, not listed by hand. Name parts to run only those: `mutants.py stores`.
"""

import ast
import copy
import importlib.machinery
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing import Pool
from pathlib import Path

import pydantic_ai  # noqa: F401  imported once here, for all children
import pytest

ROOT = Path(__file__).parents[1]
LABEL = re.compile(
    r"\b(label|shape|frame|order|pc|guard|control|looked|rest|its|base|carried|condition|whole|query|chosen|seen|entry|place|PENDING)\b"
)
GIVEN_LABEL = re.compile(
    r"(?i)label|\b(written|read|readers|writers?|sources|asked|answered|OUTSIDE|UNKNOWN)\b"
)
TRUST = re.compile(
    r"trusted|\bown\b|authenticated|readable_by|sole_writer|from_vault|public|private|open_to_all|digest"
    r"|\bstamp\.|\bowner\"|reached|dictated|well_formed|relayed|imitated|secret|\bplain\b"
)
NAMED_LABELS = {"OUTSIDE", "PRIVATE", "UNKNOWN", "FOUND", "PAGE", "CHOSEN_BY_ANYONE"}


def expression(source):
    return ast.parse(source, mode="eval").body


PUBLIC, EMPTY = expression("__import__('pratique').kernel.labels.PUBLIC"), expression("frozenset()")


def says(pattern, node):
    return bool(pattern.search(ast.unparse(node)))


def sides(node):
    """A condition with one of its operands left out."""
    return (
        ast.BoolOp(node.op, [*node.values[:n], *node.values[n + 1 :]] * 2) for n in range(len(node.values))
    )


def in_gate(node):
    """Each `yield`, and each side of a condition."""
    match node:
        case ast.BoolOp():
            yield from sides(node)
        case ast.Expr(value=ast.Yield() | ast.YieldFrom()):
            yield ast.Expr(ast.YieldFrom(ast.Tuple([], ast.Load())))


def in_interpreter(node):
    """Each side of a join, each `under` and `taint`, each label given to a new value, each kind of effect."""
    match node:
        case ast.BinOp(op=ast.BitOr()) if says(LABEL, node):
            yield from (node.left, node.right)
        case ast.AugAssign(op=ast.BitOr()) if says(LABEL, node.target):
            yield ast.Pass()
        case ast.Call(func=ast.Attribute(attr="under")):
            yield node.func.value
        case ast.Expr(
            value=ast.Call(func=ast.Attribute(attr="taint" | "taint_heap" | "taint_stores" | "branch"))
        ):
            yield ast.Pass()
        case ast.Call(args=[first, label, *rest]) if says(re.compile(r"(Value|box|wrap|change)$"), node.func):
            if says(LABEL, label):
                yield ast.Call(node.func, [first, PUBLIC, *rest], node.keywords)
        case ast.keyword(arg="order"):
            yield ast.keyword("order", PUBLIC)
        case ast.keyword(arg="assigned" | "boxes" | "heap" | "stores" | "jumps"):
            yield ast.keyword(node.arg, EMPTY)


def in_aliases(node):
    """Each side of a condition or a union, each exception from a set, and each test of what is new."""
    match node:
        case ast.BoolOp():
            yield from sides(node)
        case ast.BinOp(op=ast.BitOr()) if not says(re.compile(r"^ast\.\w+ \|"), node):  # not a union of types
            yield from (node.left, node.right)
        case ast.BinOp(op=ast.Sub()):
            yield node.left
        case ast.AugAssign():
            yield ast.Pass()
        case ast.Call(func=ast.Attribute(attr="new")) | ast.Call(args=[_, ast.Name(id="NEW_NODES")]):
            yield ast.Constant(True)
        case ast.Compare(ops=[ast.In()]):
            yield ast.Constant(True)


def in_givers(node):
    """Each part of a label that is made, each side of a join, each mark that is left on a store, and each
    condition about trust."""
    match node:
        case ast.Call(func=ast.Name(id="Label"), args=args):
            for n, lax in enumerate([EMPTY, ast.Constant(None), EMPTY][: len(args)]):
                if ast.unparse(args[n]) != ast.unparse(lax):
                    yield ast.Call(node.func, [*args[:n], lax, *args[n + 1 :]], [])
        case ast.Name(id=name, ctx=ast.Load()) if name in NAMED_LABELS:
            yield PUBLIC
        case ast.Attribute(attr="label" | "asked" | "base", ctx=ast.Load()) if not says(
            re.compile("^(collection|self|call|step.act|reports)\\.label|\\)\\.label"), node
        ):
            yield PUBLIC
        case ast.Call(func=ast.Attribute(attr="label")) | ast.Call(func=ast.Name(id="join")):
            yield PUBLIC
        case ast.BinOp(op=ast.BitOr()) if says(GIVEN_LABEL, node) and not says(
            re.compile(r"\| (None|tools\.|GitHub)|\.data|\{'"), node
        ):
            yield from (node.left, node.right)
        case ast.Call(
            func=ast.Attribute(attr="kept", value=ast.Name(id="collection" | "self")), args=[label]
        ):
            yield label
        case ast.Call(func=ast.Attribute(attr="kept"), args=[_]):
            yield node.func.value
        case ast.Expr(
            value=ast.Call(func=ast.Attribute(attr="mark_tainted" | "label_spared" | "remember" | "forget"))
        ):
            yield ast.Pass()
        case ast.keyword(arg="own") if says(re.compile("own=(?!False)"), node):
            yield from (
                ast.keyword("own", ast.Constant(value))
                for value in (True, False)
                if not says(re.compile(str(value)), node)
            )
        case ast.keyword(arg="fields" | "stamps"):
            yield ast.keyword(node.arg, expression("{}" if node.arg == "fields" else "[]"))
        case ast.BoolOp() if says(TRUST, node):
            yield from sides(node)
        case ast.If(test=test) | ast.IfExp(test=test) if says(TRUST, test) and not isinstance(
            test, ast.NamedExpr
        ):
            yield type(node)(ast.Constant(False), node.body, node.orelse)


def in_library(node):
    """As in connectors, and each step that saves a store's taint."""
    yield from in_givers(node)
    match node:
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr="_taint" | "save_taint"))):
            yield ast.Pass()


@dataclass
class Part:
    files: str  # under services/, without `.py`
    removals: Callable[[ast.AST], Iterator[ast.AST]]  # what a node could be replaced with
    tests: str  # under tests/unit, without `test_` and `.py`


def within(folder, names):
    return " ".join(f"{folder}/{name}" for name in names.split())


FLOWS = "flows gate label_joins control_flow picks asking_less standing_rules noninterference"
PLAN = "machine values loops operators methods functions expressions statements arguments calls codec"
PLAN += " effects program"
BOOKS = "accounts booking entries pack questions receipts settling"
RECORDS = "__init__ collection contacts expenses invoices listings memory reminders todos"
PARTS = {
    "interpreter": Part(
        f"{within('kernel/interpreter', PLAN)} "
        f"{within('orchestrator/plan', 'conventions encoding lists usual')}",
        in_interpreter,
        FLOWS,
    ),
    "aliases": Part("kernel/interpreter/aliases", in_aliases, FLOWS),
    "gate": Part(
        "kernel/gate backchannel/gate backchannel/exemptions orchestrator/plan/facts orchestrator/plan/usual",
        in_gate,
        f"exemptions undo known moving_events {FLOWS}",
    ),
    "stores": Part(
        f"{within('orchestrator/records', RECORDS)} {within('orchestrator/stores', 'written choices')} "
        f"orchestrator/jobs {within('orchestrator/books', BOOKS)}",
        in_givers,
        "store_marks store_labels written known undo picks control_flow lending books bookkeeping",
    ),
    "connectors": Part(
        within("connectors/mail", "provenance headers relays imap client finding/reading finding/searching")
        + " "
        + within("connectors/mail/finding", "found mailboxes steering")
        + " connectors/github/hub "
        + within("connectors", "calendar/client github/client drive/client mcp/client web/client"),
        in_givers,
        "connector_labels mailbox_labels written provenance known dkim mail_finding mail_acts",
    ),
    "library": Part("kernel/decorators kernel/function_tools kernel/guard", in_library, "kernel agents"),
}


def mutants(name):
    part = PARTS[name]
    for path in (ROOT / f"services/{file}.py" for file in part.files.split()):
        for index, node in enumerate(ast.walk(ast.parse(path.read_text()))):
            for new in part.removals(node):
                old, lax = (ast.unparse(ast.fix_missing_locations(n)).partition("\n")[0] for n in (node, new))
                yield (
                    f"{path.parent.name}/{path.name}:{node.lineno}: {old[:110]} -> {lax[:80]}",
                    str(path),
                    index,
                    new,
                    part.tests,
                )


def survives(mutant):
    where, path, index, new, tests = mutant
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
        files = [str(ROOT / f"tests/unit/test_{name}.py") for name in tests.split()]
        options = ["-xq", f"--confcutdir={ROOT / 'tests/unit'}", "--assert=plain", "-p", "no:cacheprovider"]
        return where if pytest.main([*files, *options, "-m", "not slow"]) == 0 else None


def main():
    with Pool(maxtasksperchild=1) as pool:
        for name in sys.argv[1:] or PARTS:
            found = list(mutants(name))
            path = found[0][1]
            unchanged = ("unchanged", path, 1, ast.parse(Path(path).read_text()).body[0], PARTS[name].tests)
            assert pool.apply(survives, [unchanged]), "the tests must pass on the unchanged code"
            survivors = 0
            for where in filter(None, pool.imap(survives, found)):
                survivors += 1
                print(where, flush=True)
            print(f"{name}: {len(found) - survivors} of {len(found)} removals made a test fail", flush=True)


if __name__ == "__main__":
    main()
