"""Right-hand sides in the style of lme4, parsed to plain data. Nothing in them is evaluated."""

import ast
import re
from dataclasses import dataclass
from itertools import combinations

from hierddm.errors import InputError

MOST_CHARACTERS, MOST_DEPTH, MOST_TERMS, MOST_BASIS = 2000, 60, 256, 30
TRANSFORMS = ("C", "log", "sqrt", "scale", "center")
BASES = {"poly": 1, "bs": 3}
"""Each basis and its smallest size."""
ALLOWED = (
    "A formula joins columns with +, *, : and parentheses, and may use 0, 1, C(x), log(x), "
    "sqrt(x), poly(x, 2), bs(x, 5), (1 + x | subject), (1 + x || subject) and (1 | item). "
    "Put a name with spaces in `backticks`."
)


@dataclass(frozen=True, order=True)
class Atom:
    column: str
    function: str = ""
    size: int = 0

    def __str__(self) -> str:
        if self.size:
            return f"{self.function}({self.column}, {self.size})"
        return f"{self.function}({self.column})" if self.function else self.column


type Term = tuple[Atom, ...]
"""A product of atoms, sorted. The empty one is the intercept."""


def term_name(term: Term) -> str:
    return ":".join(map(str, term)) or "Intercept"


@dataclass(frozen=True)
class Grouping:
    terms: tuple[Term, ...]
    column: str
    correlated: bool


@dataclass(frozen=True)
class Formula:
    terms: tuple[Term, ...]
    groupings: tuple[Grouping, ...] = ()

    @property
    def columns(self) -> list[str]:
        terms = [*self.terms, *(term for grouping in self.groupings for term in grouping.terms)]
        named = [atom.column for term in terms for atom in term]
        return list(dict.fromkeys(named + [grouping.column for grouping in self.groupings]))


class _Refused(Exception):
    pass


def sub_terms(term: Term, optional: set[Atom]) -> list[Term]:
    """The term with every choice of its `optional` atoms left out."""
    present = [atom for atom in term if atom in optional]
    gone = (out for size in range(len(present) + 1) for out in combinations(present, size))
    return [tuple(atom for atom in term if atom not in out) for out in gone]


class _Parser:
    def __init__(self, text: str) -> None:
        self.names: list[str] = []
        self.groupings: list[Grouping] = []
        if re.search(r"\*\*|[\^#]", re.sub("`[^`]*`", "", text)):
            raise _Refused("it has an operator that formulas do not use")
        # Python's parser has the right precedences once names, : and || are spelled its way.
        source = re.sub(r"`([^`]+)`|(?<![\w.])((?:[^\W\d])[\w.]*)", self._placeholder, text)
        source = " ".join(source.replace(":", "**").replace("||", "^").split())
        try:
            self.tree = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError):
            raise _Refused("it is not a well-formed sum of terms") from None

    def _placeholder(self, match: re.Match[str]) -> str:
        self.names.append(match[1] or match[2])
        return f" _{len(self.names) - 1} "

    def name(self, node: ast.AST) -> str:
        if not isinstance(node, ast.Name):
            raise _Refused("a column's name is expected inside a function and after |")
        return self.names[int(node.id[1:])]

    def call(self, node: ast.Call) -> Atom:
        function = self.name(node.func)
        match function in TRANSFORMS, [*node.args, *(keyword.value for keyword in node.keywords)]:
            case True, [column]:
                # Every slope is standardised inside the model already.
                return Atom(self.name(column), "" if function in ("scale", "center") else function)
            case False, [column, ast.Constant(int(size))] if function in BASES:
                if not BASES[function] <= size <= MOST_BASIS:
                    raise _Refused(f"{function} takes a size of {BASES[function]} to {MOST_BASIS}")
                return Atom(self.name(column), function, size)
        raise _Refused(f"{function}(...) is not an allowed form")

    def side(self, node: ast.AST, depth: int) -> tuple[Term, ...]:
        terms = self.expand(node, depth)
        kept = [term for term in terms if term is not None]
        return tuple(dict.fromkeys(kept if None in terms else [(), *kept]))

    def expand(self, node: ast.AST, depth: int) -> list[Term | None]:
        """The node's terms. None stands for a removed intercept."""
        if depth > MOST_DEPTH:
            raise _Refused(f"it is nested or chained more than {MOST_DEPTH} deep")
        match node:
            case ast.Name():
                return [(Atom(self.name(node)),)]
            case ast.Call():
                return [(self.call(node),)]
            case ast.Constant(0) | ast.UnaryOp(ast.USub(), ast.Constant(1)):
                return [None]
            case ast.Constant(1):
                return [()]
            case ast.BinOp(left, ast.Sub(), ast.Constant(1)):
                return [*self.expand(left, depth + 1), None]
            case ast.BinOp(left, ast.BitOr() | ast.BitXor() as bar, right):
                before = len(self.groupings)
                terms = self.side(left, depth + 1)
                if len(self.groupings) > before:
                    raise _Refused("a grouped term stands inside another")
                self.groupings.append(Grouping(terms, self.name(right), isinstance(bar, ast.BitOr)))
                return []
            case ast.BinOp(left, ast.Add() | ast.Mult() | ast.Pow() as operator, right):
                first, second = self.expand(left, depth + 1), self.expand(right, depth + 1)
                if isinstance(operator, ast.Add):
                    return first + second
                if not first or not second or None in first + second:
                    raise _Refused("only columns can be multiplied")
                if len(first) * len(second) > MOST_TERMS:
                    raise _Refused(f"it has more than {MOST_TERMS} terms")
                both = [tuple(sorted({*(p or ()), *(q or ())})) for p in first for q in second]
                if max(map(len, both)) > 8:
                    raise _Refused("it has an interaction of more than 8 columns")
                return [*first, *second, *both] if isinstance(operator, ast.Mult) else [*both]
        raise _Refused("it has a form that is not allowed")


def parse_formula(parameter: str, text: str) -> Formula:
    """A leading `parameter ~` is accepted."""
    try:
        if len(text) > MOST_CHARACTERS:
            raise _Refused(f"it is longer than {MOST_CHARACTERS} characters")
        parser = _Parser(re.sub(rf"^\s*({re.escape(parameter)}\s*)?~", "", text))
        terms = parser.side(parser.tree, 0)
        if not terms:
            raise _Refused("it has no terms. To fix a parameter, give a number without quotes")
    except _Refused as reason:
        raise InputError(
            f"The formula for {parameter}, {text[:80]!r}, cannot be used: {reason}. {ALLOWED}"
        ) from None
    return Formula(terms, tuple(parser.groupings))
