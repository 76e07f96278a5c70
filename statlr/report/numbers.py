"""Numbers as readers expect to see them."""

import math


def fixed_width(value: float, width: int = 8, digits: int = 4) -> str:
    """Write a number in at most `width` characters, with at least two significant digits."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if value == 0 or abs(value) >= 1e-3:
        digits += 0 < abs(value) < 10.0 ** (1 - digits)
        for decimals in range(digits, -1, -1):
            if len(text := f"{value:.{decimals}f}") <= width:
                return text
    return next(
        text for places in (2, 1, 0) if len(text := f"{value:.{places}e}") <= width or not places
    )


def p_value(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return ""
    return f"<{10.0**-digits:.{digits}f}" if value < 10.0**-digits else f"{value:.{digits}f}"


def p_clause(value: float) -> str:
    """Write 'p = 0.012' or 'p < 0.001'."""
    text = p_value(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def for_print(value: float, decimals: int = 2) -> str:
    """Write a number for a document, with a true minus sign."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if abs(value) >= 1e6 or (decimals > 4 and 0 < abs(value) < 1e-5):
        return f"{value:.1e}".replace("-", "−")
    return f"{round(value, decimals) + 0:,.{decimals}f}".replace("-", "−")


def decimals_for(*distances: float, least: int = 2) -> int:
    """Return enough decimals to show two digits of the largest distance, within reason."""
    size = max((abs(own) for own in distances if math.isfinite(own)), default=0)
    return least if size == 0 else min(max(least, 1 - math.floor(math.log10(size))), 6)


def with_interval(
    estimate: float, low: float, high: float, *, ratio: bool = False, least: int = 2
) -> str:
    """Write '1.86 (0.54 to 3.30)'. With `ratio`, the three are logarithms."""
    if math.isnan(estimate):
        return "not estimable"
    values = (
        [
            math.exp(own) if own < 700 else math.inf if own == own else own
            for own in (estimate, low, high)
        ]
        if ratio
        else [estimate, low, high]
    )
    width = values[2] - values[1]
    decimals = decimals_for(width if width == width else values[0] - ratio, least=least)
    texts = [
        for_print(own, max(decimals, decimals_for(own) - 1) if ratio else decimals)
        for own in values
    ]
    return texts[0] if math.isnan(low) else f"{texts[0]} ({texts[1]} to {texts[2]})"
