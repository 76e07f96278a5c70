"""From format version 1 to version 2. Each term is rewritten so that it computes what it did."""

import ast
import math
from contextlib import suppress
from typing import Any

from statlr.errors import FormulaError
from statlr.formula.evaluation.resolved import ResolvedOperand, calls_in, state_key
from statlr.formula.parsing.operands import Operand, read_operand
from statlr.formula.parsing.tokens import tokens_of
from statlr.io.storage.consistency import require
from statlr.io.storage.encoding import Document


def from_version_1(document: Document) -> None:
    formula, factors = document["formula"], [f["expression"] for f in document["design"]["factors"]]
    response, results = document["response"], document["results"]
    pairs = [(formula["response"], response["expression"])]
    pairs += zip(formula["offsets"], document["offsets"], strict=True)
    terms = [term["factors"] for term in document["design"]["terms"] if term["factors"]]
    for operands, numbers in zip(formula["terms"], terms, strict=True):
        pairs += zip(operands, (factors[number] for number in numbers), strict=True)
    is_same_code = all(operand[1] == part["piece"][1] for operand, part in pairs)
    require(is_same_code, "the formula and the terms")
    if results["covariance"] and (words := results["covariance"][1]).startswith("robust"):
        groups = document["columns"]["cluster"] or [document["columns"]["strata"]]
        named = [name for name in groups if name is None or f"{name} (" in words]
        require(named == groups and (groups != [None]) == ("clustered by" in words), "the clusters")
    for expression in (response["expression"], *factors, *document["offsets"]):
        _keep_meaning(expression)
    # A refit is a new model, whose formula means what it means today.
    for operand, part in pairs:
        with suppress(FormulaError):
            operand[:] = read_operand(operand[2], tokens_of(operand[2]), part["columns"])
    document["options"]["fractional"] = False
    response["is_proportion"] = document["estimate"]["inverse_root"] = None
    results |= {"dispersion": None, "constant": None}
    if results["profile"] is not None and document["options"]["penalty"] != "firth":
        # These were Wald's, and would now be shown as the tests that go with profile limits.
        for name in ("statistic", "p_value"):
            results["profile"][name] = [math.nan] * len(results["profile"][name])


def _keep_meaning(expression: Document) -> None:
    label, code, source = expression["piece"]
    tree = ast.parse(code, mode="eval").body
    learned = dict(expression["learned"])
    kept = {c: learned.pop(state_key(c)) for c in calls_in(tree) if state_key(c) in learned}
    require(not learned, f"{label} and what it learned")
    rewriter = _AsInVersion1(expression, kept)
    tree, expression["types"] = rewriter.visit(tree), {}
    if rewriter.changed:
        code = ast.unparse(tree)
        # What a call learned is filed under its place in the code, which has moved.
        moved = zip(calls_in(tree), calls_in(ast.parse(code, mode="eval")), strict=True)
        expression["learned"] = {state_key(new): kept[old] for old, new in moved if old in kept}
        expression["piece"] = [label, code, source]


class _AsInVersion1(ast.NodeTransformer):
    """Version 1 had NumPy's logic, rounding and logarithms, and pandas' `cut`."""

    def __init__(self, expression: Document, kept: dict[ast.Call, Any]) -> None:
        self.expression, self.kept = expression, kept
        self.operand = ResolvedOperand(Operand(*expression["piece"]), tuple(expression["columns"]))
        self.changed = False

    def call(self, name: str, *arguments: ast.expr) -> ast.Call:
        self.changed = True
        if name.startswith("np.") and "np" in self.expression["columns"]:
            name = name.replace("np", "numpy")
        return ast.Call(ast.parse(name, mode="eval").body, list(arguments), [])

    def two_valued(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        return self.call("np.where", node, ast.Constant(True), ast.Constant(False))

    visit_Compare = visit_BoolOp = two_valued

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        is_logical = isinstance(node.op, ast.Not | ast.Invert)
        return self.two_valued(node) if is_logical else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if self.operand.column_name(node) or "value" in self.kept.get(node, {}):
            return node
        self.generic_visit(node)
        name = self.operand.external_name(node.func, called=True)
        if name in self.expression["functions"]:
            return node
        if name in ("ifelse", "round"):
            node.func = self.call("np.where" if name == "ifelse" else "np.round").func
        elif name == "log" and len(given := _by_name(node, "x", "base")) == 2:
            x, base = (self.call("np.log", given[part]) for part in ("x", "base"))
            return ast.BinOp(x, ast.Div(), base)
        elif name == "cut":
            return self.cut(_by_name(node, "x", "breaks", "labels", "right"))
        return node

    def cut(self, given: dict[str, ast.expr]) -> ast.expr:
        # It took a categorical of numbers for those numbers.
        numbers = self.call("np.where", ast.Constant(True), given.pop("x"), ast.Constant(0))
        node = self.call("cut", numbers)
        node.keywords = [ast.keyword(name, value) for name, value in given.items()]
        labels = ast.unparse(given["labels"]) if "labels" in given else ""
        constant = self.expression["constants"].get(labels, {}).get("value")
        is_codes = labels in ("False", "FALSE") or constant is False
        return ast.BinOp(node, ast.Sub(), ast.Constant(1)) if is_codes else node


def _by_name(call: ast.Call, *names: str) -> dict[str, ast.expr]:
    return dict(zip(names, call.args, strict=False)) | {str(k.arg): k.value for k in call.keywords}
