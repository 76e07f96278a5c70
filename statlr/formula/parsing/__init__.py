"""From the text of a formula to its terms, by R's rules and without looking at any row.

Start at `parser.parse`.
"""
