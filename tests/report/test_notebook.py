import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pytest
from browser import visit
from nbclient import NotebookClient

import mrclab

NOTEBOOK = Path(__file__).parents[2] / "docs" / "notebook.ipynb"


def test_the_example_runs_and_shows_a_result_and_a_sweep(browser, tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    client = NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}})
    with ThreadPoolExecutor() as pool:  # the browser has this thread's event loop
        pool.submit(client.execute).result()
    result, flows, sweep, medians = (
        cell.outputs[-1]["data"] for cell in notebook.cells if cell.cell_type == "code"
    )
    (tmp_path / "cells.html").write_text(f"<meta charset=utf-8>{result['text/html']}{sweep['text/html']}")
    text, charts = visit(browser, tmp_path / "cells.html")
    assert "3 flows moved 3 MiB" in text and "A sweep of 3 variants with 2 seeds each" in text
    assert {"completion", "seconds"} <= set(charts)
    assert "goodput_bps" in flows["text/html"] and "5000000.0" in medians["text/plain"]
    assert [each.name for each in tmp_path.iterdir()] == ["cells.html"]


def test_a_frame_has_the_results_own_figures_and_says_what_it_lacks(monkeypatch):
    result = mrclab.run({"engine": "sim", "traffic": [{"pattern": "allreduce", "size": "64KiB", "steps": 2}]})
    assert list(result.frame("step_times")["seconds"]) == result.jobs[0].step_seconds
    assert list(result.frame()["bytes"]) == [flow.bytes for flow in result.flows]
    with pytest.raises(mrclab.InputError, match="Did you mean 'flows'"):
        result.frame("flow")
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert "ran 2 steps" in result._repr_html_()
    with pytest.raises(mrclab.MrclabError, match="pip install pandas"):
        result.frame()
