"""Model formulas. formulaic expands the terms; their factors are this package's own safe expressions."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from resample_pipeline.data.design import LEARNERS, Design
from resample_pipeline.data.expressions import MOST_CHARACTERS, Call, Column, Expression, Signatures, parse
from resample_pipeline.errors import ResampleError

KEY = "data.formula"
SIGNATURES = dict.fromkeys(["I", "C", *LEARNERS], ("x",)) | {"poly": ("x", "degree"), "ns": ("x", "df")}
MOST_COLUMNS_A_FACTOR = 100
MOST_CROSSINGS = 10

TOKEN = re.compile(r"(?P<power>(?:`[^`]+`|[^\W\d][\w.]*)\s*(?:\^|\*\*)\s*[\d.]+)|`[^`]+`|[\w.]+\s*\(|[(){}]")


@dataclass(frozen=True)
class Formula:
    target: Expression
    design: Design
    categorical: list[str]


def parse_formula(text: str, find: Callable[[str, str], str], others: Callable[[], list[str]]) -> Formula:
    """`others` lists the columns that a dot stands for."""
    from formulaic import Formula as Terms
    from formulaic.errors import FormulaicError

    def refuse(cause: str) -> ResampleError:
        return ResampleError(f'{KEY}: "{text[:200]}" {cause}')

    if len(text) > MOST_CHARACTERS:
        raise refuse(f"is past the limit of {MOST_CHARACTERS:,} characters.")
    dotted = re.search(r"(?<![\w.])\.(?![\w.])", text)
    try:
        context = {"__formulaic_variables_available__": others() if dotted else []}
        sides: Any = Terms(_with_powers(text, refuse), _context=context)
        ((target,),) = [term.factors for term in sides.lhs]
        terms = [[factor for factor in term.factors if factor.expr != "1"] for term in sides.rhs]
    except (FormulaicError, SyntaxError, RecursionError) as error:
        raise refuse(f"cannot be read: {str(error).splitlines()[0]}") from None
    except (AttributeError, ValueError):
        raise refuse('should have one target and its terms, as in "y ~ x + log(z)".') from None
    if [] not in terms:
        raise refuse('has no intercept, and every model fits one. Remove the "- 1" or "0 +".')

    categorical: list[str] = []

    def read(factor: Any, signatures: Signatures) -> Expression:
        if factor.eval_method.value == "lookup":
            return Expression(KEY, name := find(factor.expr, KEY), Column(name))
        expression = parse(factor.expr, KEY, signatures, find)
        expression = replace(expression, text=re.sub(r" ?(\^|\*\*) ?", "^", factor.expr))
        match expression.root:
            case Call("C", (Column(name) as column,)):
                categorical.append(name)
                return replace(expression, root=column)
        _check(expression)
        return expression

    design = Design(tuple(tuple(read(factor, SIGNATURES) for factor in term) for term in terms if term))
    return Formula(read(target, {"I": ("x",), "C": ("x",)}), design, categorical)


def _check(factor: Expression) -> None:
    if not factor.columns():
        raise factor.refuse("no column is named. Write arithmetic inside I(), as in I(2 * x).")
    if factor.calls("C"):
        raise factor.refuse("C takes one column and stands alone, as in C(origin).")
    for call in factor.calls("poly", "ns"):
        if call.arguments[1] not in range(1, MOST_COLUMNS_A_FACTOR + 1) or call is not factor.root:
            raise factor.refuse(
                f"{call.function} stands alone, and takes a whole number from 1 to {MOST_COLUMNS_A_FACTOR}."
            )


def _with_powers(text: str, refuse: Callable[[str], ResampleError]) -> str:
    """Turns a bare x^2, which formulaic would read as x, into I(x^2)."""
    in_call: list[bool] = []

    def rewrite(token: re.Match[str]) -> str:
        if token["power"]:
            return token[0] if any(in_call) else f"I({token[0]})"
        if token[0][-1] in "({":
            in_call.append(token[0] != "(")
        elif token[0] in ")}" and in_call:
            power = re.match(r"\s*(?:\^|\*\*)\s*(\d+)", text[token.end() :])
            if in_call.pop() and power and not any(in_call):
                raise refuse("raises a function to a power. Write that inside I(), as in I(log(x)^2).")
            if power and not any(in_call) and int(power[1]) > 3:
                raise refuse("crosses terms to an order past the limit of 3. For a power, write I((a + b)^4).")
        return token[0]

    rewritten = TOKEN.sub(rewrite, text)
    if any(re.sub(r"\w\([^)]*\)", "", part).count("*") > MOST_CROSSINGS for part in text.split("+")):
        raise refuse(f"crosses more than the limit of {MOST_CROSSINGS} factors in one term.")
    return rewritten
