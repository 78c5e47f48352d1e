"""The manual's examples run, and nothing public is missing from it."""

import re
import shlex

import pytest
import typer
from support import ROOT, cli

import catsim
from catsim.cli.app import app
from catsim.scenario.loading import _keys
from catsim.scenario.shipped import shipped

PAGES = {path.stem: path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md")}
README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(group, prefix="catsim"):
    for name, command in group.commands.items():
        yield from (
            commands(command, f"{prefix} {name}") if hasattr(command, "commands") else [(f"{prefix} {name}", command)]
        )


def test_every_command_and_option_is_documented():
    for name, command in commands(typer.main.get_command(app)):
        for word in [name, *(flag for parameter in command.params for flag in parameter.opts if flag.startswith("--"))]:
            assert re.search(f"`{word}[ `]", PAGES["commands"]), word


def test_every_scenario_key_and_shipped_scenario_is_documented():
    for *_, name in _keys(catsim.Scenario):
        assert re.search(rf"`\[*{name}\]*`|[{{,] {name}[ ,]", PAGES["scenarios"]), name
    assert all(f"`{name}`" in PAGES["scenarios"] for name in shipped())


def test_every_table_and_public_name_is_documented(paper_run, small_study):
    for name in paper_run.contents()["name"] + small_study.contents()["name"]:
        assert f"`{name}`" in PAGES["tables"], name
    assert all(f"`{name}" in PAGES["python"] for name in catsim.__all__)


def test_every_link_leads_somewhere_and_every_page_is_listed():
    for folder, text in [(ROOT, README), *((ROOT / "docs", text) for text in PAGES.values())]:
        assert all((folder / target).exists() for target in re.findall(r"\]\((?!http)([^)#]+)", text))
    assert all(f"docs/{name}.md" in README for name in PAGES)


def test_the_queries_run(paper_run):
    assert len(blocks("tables", "sql")) >= 12
    assert all(len(paper_run.sql(query)) for query in blocks("tables", "sql"))


def test_the_walk_runs_and_prints_what_the_readme_shows(tmp_path):
    printed = ""
    for line in "".join(blocks("walk", "sh")).splitlines():
        result = cli(*shlex.split(line)[1:], cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        printed += result.stdout
    assert re.search(r"```text\n(.*?)```", README, re.DOTALL)[1] in printed


def test_the_live_walk_runs_and_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    """With fewer replications, and so whatever the figures."""
    monkeypatch.setattr("catsim.forecasting.futures._MOST", 8)
    monkeypatch.setattr("catsim.planning.se_question._BUDGET", 0)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "live.toml").write_text(blocks("live-test", "toml")[0])
    for line in re.split(r"\n(?=catsim)", "".join(blocks("live-test", "sh")).replace("\\\n", "")):
        assert not app(shlex.split(line)[1:], standalone_mode=False)
    printed, shown = (
        re.sub(r"[\d,.]+", "0", "".join(text)) for text in (capsys.readouterr(), blocks("live-test", "text"))
    )
    assert [line for line in shown.splitlines() if line not in printed] == []
    assert catsim.load("live.toml", {"bank.file": "new-bank.csv"}).bank.size == 228


@pytest.mark.parametrize("code", blocks("python", "python"))
def test_the_python_examples_run(tmp_path, monkeypatch, capsys, code):
    pytest.importorskip("pandas")
    monkeypatch.chdir(tmp_path)
    cli("init", "seed150", cwd=tmp_path)
    exec(code, {})
    assert capsys.readouterr().out
