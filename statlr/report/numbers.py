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
