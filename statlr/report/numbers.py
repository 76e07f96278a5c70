"""Numbers as readers expect to see them. One that is not zero is never shown as zero."""

import math
from collections.abc import Sequence

# A relative difference below this is the rounding of a double.
_ROUNDING = 1e-15
_LARGEST_LOG = 300 * math.log(10)


def fixed_width(value: float, width: int = 8, digits: int = 4) -> str:
    """Write a number in at most `width` characters, with at least two significant digits."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if value == 0 or abs(value) >= 1e-3:
        digits += 1 if 0 < abs(value) < 10.0 ** (1 - digits) else 0
        for decimals in range(digits, -1, -1):
            if len(text := f"{value:.{decimals}f}") <= width:
                return text
    texts = [f"{value:.{places}e}" for places in (2, 1, 0)]
    return next((text for text in texts if len(text) <= width), texts[-1])


def p_value(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return ""
    return f"<{10.0**-digits:.{digits}f}" if value < 10.0**-digits else f"{value:.{digits}f}"


def p_clause(value: float) -> str:
    """Write 'p = 0.012' or 'p < 0.001'."""
    text = p_value(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def for_print(value: float, decimals: int = 2, *, noise: float = 0.0) -> str:
    """Write a number for a document, with a true minus sign. One within `noise` of zero is zero."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if abs(value) <= noise:
        return f"{0:.{decimals}f}"
    if not round(value, decimals):
        decimals = decimals_for(value) - 1
    is_extreme = abs(value) >= 1e15 or (abs(value) < 1e-5 and decimals > 4)
    if not is_extreme:
        return f"{value:,.{decimals}f}".replace("-", "−")
    digits = max(decimals + math.floor(math.log10(abs(value))), 1) if abs(value) < 1 else 3
    return f"{value:.{digits}e}".replace("-", "−")


def for_console(text: str) -> str:
    """Replace the signs of `for_print` that a Windows console cannot show."""
    return text.replace("−", "-").replace("∞", "inf")


def percentage(share: float) -> str:
    """Write a share, as 0% or 100% only if it is that."""
    gap = 100 * min(share, 1 - share)
    return f"{100 * share:.{max(decimals_for(gap) - 1, 1) if 1e-10 < gap < 0.05 else 1}f}%"


def exact(value: object) -> str:
    """Write a value that was chosen, such as a level or a step, with all its digits."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def decimals_for(*distances: float, least: int = 2) -> int:
    """Return enough decimals to show two digits of the largest distance."""
    size = max((abs(distance) for distance in distances if math.isfinite(distance)), default=0)
    return least if size == 0 else max(least, 1 - math.floor(math.log10(size)))


def ratio_decimals(ratios: Sequence[float], least: int = 2) -> int:
    """Return enough decimals to tell a ratio's limits apart or, without them, the ratio from one."""
    estimate, low, high = ratios
    distance = abs(estimate - 1) if math.isnan(high - low) else high - low
    return decimals_for(distance, least=least) if distance > _ROUNDING * estimate else least


def with_interval(
    estimate: float, low: float, high: float, *, ratio: bool = False, least: int = 2
) -> str:
    """Write '1.86 (0.54 to 3.30)'. With `ratio`, the three are logarithms."""
    if math.isnan(estimate):
        return "not estimable"
    logs = values = [estimate, low, high]
    if ratio:
        values = [math.inf if log > _LARGEST_LOG else math.exp(log) for log in logs]
        decimals = ratio_decimals(values, least)
        texts = [past_range(log) or _ratio(math.exp(log), decimals) for log in logs]
    else:
        width = high - low
        decimals = decimals_for(estimate if math.isnan(width) else width, least=least)
        # With three digits of the estimate already, one of the width is enough.
        decimals -= 1 if decimals > max(decimals_for(estimate / 10), 2) else 0
        noise = 1e-6 * width if math.isfinite(width) else 0.0
        texts = [for_print(value, decimals, noise=noise) for value in values]
    return texts[0] if math.isnan(low) else f"{texts[0]} ({texts[1]} to {texts[2]})"


def _ratio(value: float, decimals: int) -> str:
    if 1e6 <= value < math.inf:
        return f"{value:.1e}"
    return for_print(value, max(decimals, decimals_for(value) - 1))


def past_range(log: float) -> str:
    """Write a finite ratio, given its logarithm, that would otherwise show as zero or infinite."""
    if not _LARGEST_LOG < abs(log) < math.inf:
        return ""
    return ">1e300" if log > 0 else "<1e-300"
