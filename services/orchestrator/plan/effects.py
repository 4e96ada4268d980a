"""Works out, before a plan runs, what each piece of it could change."""

import ast
from collections.abc import Iterable, Iterator

from ...core.tools import TOOLS, Tool
from .machine import Effects
from .methods import CHANGING, TEXT

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
FUNCTIONS = (ast.FunctionDef, ast.Lambda)
# These give a new object, never one that some other name may hold.
NEW_NODES = (ast.Constant, ast.JoinedStr, ast.List, ast.Dict, ast.Set, ast.Tuple, ast.BinOp, *COMPREHENSIONS)
NEW_FUNCTIONS = {"list", "dict", "set", "sorted", "str", "int", "float", "len", "Decimal", "timedelta"}
NEW_METHODS = TEXT | {"copy", "today", "now"}


def called_tool(node: ast.AST) -> type[Tool] | None:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return TOOLS.get(name)
        case ast.Call(func=ast.Attribute(value=ast.Name(id=group), attr=name)):
            return TOOLS.get(f"{group}.{name}")
    return None


def _now(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that run when these do: not the bodies of the functions that they define."""
    for node in nodes:
        yield node
        yield from _now([node.args] if isinstance(node, FUNCTIONS) else ast.iter_child_nodes(node))


def bound(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these nodes assign in their own scope."""
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, (ast.Lambda, *COMPREHENSIONS)):
            names |= bound(ast.iter_child_nodes(node))
    return names


def body(function: ast.FunctionDef | ast.Lambda) -> list[ast.stmt] | list[ast.expr]:
    return function.body if isinstance(function, ast.FunctionDef) else [function.body]


def may_be_in_place(node: ast.AugAssign) -> bool:
    return not (
        isinstance(node.op, ast.Add | ast.Sub) and isinstance(node.value, ast.Constant | ast.JoinedStr)
    )


def _changed(node: ast.AST) -> ast.expr | None:
    """The expression whose box this node changes."""
    match node:
        case ast.Call(func=ast.Attribute(value=receiver, attr=name)) if name in CHANGING and not called_tool(
            node
        ):
            return receiver
        case ast.Subscript(value=receiver, ctx=ast.Store()):
            return receiver
        case ast.AugAssign() if may_be_in_place(node):
            return node.target
    return None


def _jumps(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Break | ast.Continue | ast.Return | ast.Raise):
        return {type(node).__name__.lower()}
    if isinstance(node, ast.For | ast.While):
        inner = set().union(*map(_jumps, node.body)) - {"break", "continue"}
        return inner.union(*map(_jumps, node.orelse))
    return set() if isinstance(node, FUNCTIONS) else set().union(*map(_jumps, ast.iter_child_nodes(node)))


class Analysis:
    def __init__(self, tree: ast.Module) -> None:
        nodes = list(ast.walk(tree))
        stores = {node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        others = {node.arg for node in nodes if isinstance(node, ast.arg)}
        others |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        self.rebound = others | {node.id for node in stores}
        for node in nodes:
            if isinstance(node, ast.AugAssign):
                stores -= {node.target}
            elif isinstance(node, ast.Assign) and len(node.targets) == 1 and self._new(node.value):
                stores -= {node.targets[0]}
        aliases = others | {node.id for node in stores}

        # A change is `named` if it goes through a local variable that is only ever given new objects.
        self.named: set[ast.Name] = set()
        functions = [node for node in nodes if isinstance(node, FUNCTIONS)]
        for code, local in [(tree.body, None), *((body(f), bound(body(f))) for f in functions)]:
            for target in map(_changed, _now(code)):
                if (
                    isinstance(target, ast.Name)
                    and target.id not in aliases
                    and (local is None or target.id in local)
                ):
                    self.named.add(target)
        self._changed_names = {node.id for node in self.named}

        self.calls = Effects()
        inside = self.effects(*(node for function in functions for node in body(function)))
        self.calls = Effects(heap=inside.heap, jumps=inside.jumps & {"raise"})

    def _new(self, node: ast.expr) -> bool:
        match node:
            case ast.Call() if called_tool(node):
                return True
            case ast.Call(func=ast.Name(id=name)):
                return name in NEW_FUNCTIONS - self.rebound
            case ast.Call(func=ast.Attribute(attr=name)):
                return name in NEW_METHODS
            case ast.Subscript(slice=ast.Slice()):
                return True
        return isinstance(node, NEW_NODES)

    def effects(self, *code: ast.AST) -> Effects:
        nodes, assigned = list(_now(code)), bound(code)
        changed = [target for target in map(_changed, nodes) if target]
        named = [target for target in changed if isinstance(target, ast.Name) and target in self.named]
        calls = any(isinstance(node, ast.Call) and not called_tool(node) for node in nodes)
        return Effects(
            assigned=frozenset(assigned),
            # Giving a name a new box decides which box a later change through that name will hit.
            boxes=frozenset({target.id for target in named} | (assigned & self._changed_names)),
            heap=len(named) < len(changed) or (calls and self.calls.heap),
            jumps=frozenset().union(*map(_jumps, code), self.calls.jumps if calls else ()),
            steps=len(nodes) + 1,
        )
