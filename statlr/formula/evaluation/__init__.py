"""Computing one operand of a formula on the fitted rows, and again on new ones.

Start at `expression.resolve` and `expression.Expression`.
"""
