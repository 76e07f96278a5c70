"""From the text of a formula to the columns of a design matrix. Only this package uses patsy.

The work has three steps:

1. `parsing` turns the text into terms. A term is a product of operands, such as `log(dose)`.
2. `evaluation` computes an operand from data, and keeps what it learned from the fitted rows.
3. `factors` and `design` turn those values into coded columns.

`functions` holds what a formula may call.
"""
