"""Writes version-2.json: models stored by statlr 0.3.0, each with what it predicted.

Run it as a module from the project's root, with that release first on Python's path.
"""

from tests.reference.version_1 import MODELS, TERMS, write

if __name__ == "__main__":
    shares = ("logit", "I(s / n) ~ ns(x, df=2) + as.numeric(r)", {"fractional": True})
    write("0.3.0", [shares, *MODELS[len(TERMS) :]], "version-2.json")
