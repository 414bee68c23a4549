"""The report as a reader meets it: in a browser, from a file and inside MLflow."""

import re
from pathlib import Path

import pandas as pd
import pytest

from esci_mlops.store import Store
from tests.support.app import ROOT, command_line, write_plan
from tests.support.browser import mlflow_ui, opened, rows_of
from tests.support.paper_shape import judged_file, log_experiment


def test_an_experiment_of_the_papers_shape_gives_every_table_and_figure(app, page):
    sizes = {"us": 300, "es": 20, "jp": 20}
    log_experiment(Store(), judged_file(Path("judged.csv"), sizes), stability=True)
    output = app("compare", "--out=out", "--slices=department", "--margin=0.02")
    tables = {path.stem: pd.read_csv(path) for path in Path("out/tables").iterdir()}
    numbered = {name.split("_")[1]: rows for name, rows in tables.items() if "table_" in name}
    assert {number: len(rows) for number, rows in numbered.items()} == {
        **{"1": 3, "2": 27, "3": 24, "4": 21, "5": 28},
        **{"6": 51, "7": 5, "8": 5, "a1": 45},
    }
    assert len(tables["spearman"]) == 7
    assert set(pd.read_csv("out/tests.csv").groupby("family").size()) == {26, 21, 11}
    logged = app.run(system="clef", design="four-way", locale="us").data.metrics
    for number, names in (("2", ["ndcg_at_10", "ndcg_at_10_hard", "mrr"]), ("5", ["ece"])):
        row = numbered[number].query("system == 'clef' and design == 'four-way' and locale == 'us'")
        assert row[names].iloc[0].tolist() == pytest.approx([logged[name] for name in names])
    hosted = numbered["8"].query("locale == 'jp'").iloc[0]
    ndcg = [
        app.run(system=name, locale="jp").data.metrics["ndcg_at_10"]
        for name in ("decider-api", "decider")
    ]
    assert hosted["diff"] == pytest.approx(ndcg[0] - ndcg[1])
    assert 0.9 < hosted["agreement"] < 1

    text = opened(page)
    assert page.locator("h1").inner_text() == "Use decider-api (yes-no)."
    assert page.locator(".next code").first.inner_text().endswith("decider-api --design yes-no")
    assert page.locator("figure").count() == 5
    assert len(rows_of(page, ".scores")) == 27
    assert rows_of(page, ".systems")["modernbert (four-way)"]["p95 latency"] == "unknown"
    for figure in ("#figure_4_frontier", "#figure_5_latency", "#figure_1_ranking"):
        for drawing in page.locator(f"{figure} svg").all():
            assert "decider-api (yes-no)" in drawing.locator("text").all_text_contents()
    assert "modernbert was not scored here" in text
    assert "version unverified, answered 2026-10-10 to 2026-10-12" in text
    for number in numbered:
        assert f"Table {number.upper()}" in text

    link = re.search(r"^Results: +(.+)$", output, re.M)[1]
    page.set_viewport_size({"width": 1500, "height": 1000})
    with mlflow_ui(command_line("ui")) as served:
        page.goto(served(link))
        page.get_by_text("report.html").first.click()
        preview = page.frame_locator("iframe")
        assert preview.locator("h1").inner_text() == "Use decider-api (yes-no)."
        assert preview.locator("#figure_4_frontier svg:visible").bounding_box()["height"] > 200
        preview.get_by_label("Find").fill("299")
        assert preview.locator(".query").count() == 1


def test_users_text_stays_text(app, page):
    markup = "<img src=x onerror=alert(1)></svg>{{ 7 * 7 }}"
    queries = ["=1+1 水筒 </script><script>{{ 7 * 7 }}<!--", "@革の財布 $x^$"]
    rows = [
        (query, product, label, title, markup)
        for query in queries
        for product, label, title in (
            ("a", "Bad", "=HYPERLINK(A2) <img src=y>"),
            ("b", "<b>Good", "+ステンレス水筒 本革の財布 " + "長さ" * 9),
        )
    ]
    columns = ["query", "product_id", "label", "title", "<i>team"]
    pd.DataFrame(rows, columns=columns).assign(locale="jp").to_csv("judged.csv", index=False)
    names = ["<b>$\\frac$&", "とても長い名前の再ランキングモデル" * 4]
    systems = {names[0]: {"preset": "bm25"}, names[1]: {"preset": "bm25-words"}, "random": {}}
    plan = write_plan(data="judged.csv", gains={"<b>Good": 1, "Bad": 0}, systems=systems)
    app("score", "--plan", plan)
    app("compare", "--out=out", "--slices=<i>team")

    text = opened(page)
    assert page.locator("main img, main script").count() == 0
    for written in (*queries, *names, "ステンレス水筒", "By <i>team"):
        assert written in text
    assert names[0] in page.locator("#figure_1_ranking .wide").text_content()
    assert page.get_by_text(queries[1]).get_attribute("lang") == "ja"
    for path in Path("out").rglob("*.csv"):
        cells = pd.read_csv(path).select_dtypes(exclude=["number", "bool"]).stack().dropna()
        assert not cells.astype(str).str.match(r"[=+@-]").any(), path


def test_the_guides_commands_work_on_the_demo(app, page):
    guide = (ROOT / "docs/comparing.md").read_text("utf-8")
    for block in re.findall(r"```bash\n(.*?)```", guide, re.DOTALL):
        for command in block.splitlines():
            app(*command.split()[1:])
    Path("results").rename("out")
    text = opened(page)
    assert "Best bet: bm25" in text
    assert "paper" not in text
    for path in Path("out").rglob("*.csv"):
        assert f"`{path.relative_to('out').as_posix()}`" in guide
