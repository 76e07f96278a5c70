"""Run the vignettes in `source/`, and write them with their results as Markdown.

Usage: python vignettes/build.py [FOLDER]. By default they are written beside this file.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import jupytext
from nbclient import NotebookClient
from nbconvert import MarkdownExporter
from nbformat.v4 import new_code_cell
from traitlets.config import Config

HERE = Path(__file__).resolve().parent
SETUP = f"""
%matplotlib inline
import os, sys, warnings
import pandas as pd
os.environ["STATLR_ROOT"] = {str(HERE.parent)!r}
os.environ["TQDM_DISABLE"] = "1"
pd.set_option("display.width", 120, "display.max_columns", 20, "display.precision", 3)
get_ipython().display_formatter.active_types = ["text/plain", "image/png"]
warnings.showwarning = lambda message, kind, *_: print(f"{{kind.__name__}}: {{message}}")
"""


def build(source, target):
    notebook = jupytext.read(source, fmt="md")
    notebook.cells.insert(0, new_code_cell(SETUP))
    with tempfile.TemporaryDirectory() as folder:
        # Local sockets in a private folder, where the system has them, rather than TCP ports.
        sockets = {"transport": "ipc", "ip": f"{folder}/kernel"} if os.name == "posix" else {}
        config, resources = Config(KernelManager=Config(sockets)), {"metadata": {"path": folder}}
        NotebookClient(
            notebook, kernel_name="python3", config=config, resources=resources
        ).execute()
    del notebook.cells[0]
    notebook.metadata.language_info = {"name": "python"}
    figures = {"output_files_dir": "figures", "unique_key": source.stem}
    text, resources = MarkdownExporter().from_notebook_node(notebook, figures)
    for name, content in resources["outputs"].items():
        (target / name).write_bytes(content)
    (target / source.name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE
    if target == HERE:
        shutil.rmtree(target / "figures", ignore_errors=True)
    (target / "figures").mkdir(parents=True, exist_ok=True)
    for source in sorted((HERE / "source").glob("*.md")):
        build(source, target)
        print(source.name)
