import io

from thinkmeter.display import terminal
from thinkmeter.display.blocks import Paragraph, Table


def test_a_wide_table_continues_below_with_every_figure_whole(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    figures = [f"${number},000.50" for number in range(10, 24)]
    terminal.show([Table(["name", *["cost per task"] * len(figures)], [["triage", *figures]])])
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    assert [word for line in lines if line.startswith("triage") for word in line.split()[1:]] == figures


def test_a_terminal_without_unicode_gets_escapes():
    file = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    terminal.show([Paragraph("[bold]café"), Table(["a"], [["b"]])], file)
    file.seek(0)
    assert file.readline() == "[bold]caf\\xe9\n"
