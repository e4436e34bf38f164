"""Saved runs come back unchanged, and the chart shows their ratios."""

import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from benchmark import chart, rounds, saved
from benchmark.__main__ import main
from benchmark.cache import BenchmarkError
from benchmark.rows import ROWS

RUN = saved.Run(
    model="gemma-4-E2B",
    weights="Q4_K_M",
    cpu="A CPU",
    threads=2,
    rounds=3,
    servers=["Plexus", "llama.cpp"],
    peers=["llama.cpp 1"],
    results={
        ROWS["prefill"].quantity: {"Plexus": [300, 900, 200], "llama.cpp": [100, 100, 100]},
        rounds.START: {"Plexus": [4], "llama.cpp": [2]},
    },
)


def shapes(svg, tag):
    return ElementTree.fromstring(svg).findall(f"{{*}}{tag}")


@pytest.fixture
def benchmark(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["benchmark", *map(str, arguments)])
        main()

    return run


def test_a_saved_run_reads_back_the_same(tmp_path):
    saved.write(RUN, tmp_path / "run.json")
    assert saved.read(tmp_path / "run.json") == RUN


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"results": []}'])
def test_another_file_is_refused(tmp_path, content):
    (tmp_path / "run.json").write_text(content)
    with pytest.raises(BenchmarkError, match="run.json is not a file that --save wrote"):
        saved.read(tmp_path / "run.json")


def test_bars_are_as_long_as_their_ratios_and_a_loss_has_its_own_colour():
    svg = chart.svg([RUN])
    ahead, behind = shapes(svg, "rect")
    assert float(ahead.get("width")) / float(behind.get("width")) == pytest.approx(3 / 0.5)
    assert (ahead.get("fill"), behind.get("fill")) == (chart.AHEAD, chart.BEHIND)
    assert {"Prefill 512", "3.00×", "0.50×"} <= {text.text for text in shapes(svg, "text")}


def test_a_chart_needs_both_servers():
    with pytest.raises(BenchmarkError, match="both Plexus and llama.cpp"):
        chart.svg([replace(RUN, results={rounds.START: {"Plexus": [1]}})])


def test_saved_runs_make_tables_and_one_chart(tmp_path, benchmark, capsys):
    files = [tmp_path / "a.json", tmp_path / "b.json"]
    saved.write(RUN, files[0])
    saved.write(replace(RUN, weights="Q8_0"), files[1])
    benchmark("--load", *files, "--chart", tmp_path / "chart.svg")
    assert capsys.readouterr().out.count("3.00×") == 2
    svg = (tmp_path / "chart.svg").read_text()
    assert len(shapes(svg, "rect")) == 4
    assert "at Q4_K_M" in svg and "at Q8_0" in svg


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--only plexus --chart chart.svg", "--chart needs a run of both"),
        ("--mistral --rows audio depth-1600", "--mistral needs"),
        ("--mistral --model gemma-3n-E2B", "--mistral needs a Gemma 4"),
        ("--prepare --save run.json", "--save needs"),
        ("--chart nowhere/chart.svg", "there is no folder nowhere"),
    ],
)
def test_options_that_would_waste_a_run_are_refused_first(benchmark, capsys, arguments, message):
    with pytest.raises(SystemExit):
        benchmark(*arguments.split(), "--load", "missing.json")
    assert message in capsys.readouterr().err
