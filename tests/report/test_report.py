"""The report as a reader meets it: in a browser, from a file and inside MLflow."""

import re
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

from esci_mlops.store import Store
from tests.support.app import ROOT, command_line, write_plan
from tests.support.browser import mlflow_ui
from tests.support.paper_shape import judged_file, log_experiment

TEXT_BOXES = """svg => [svg, ...svg.querySelectorAll("text")].map(element => {
    const {left, right, top, bottom} = element.getBoundingClientRect();
    return {left, right, top: top + 2, bottom: bottom - 2, text: element.textContent};
})"""


def opened(page, width=900):
    """Open the report, which must fetch nothing, and fit a narrow window with its text legible."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(Path("out/report.html").absolute().as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert len(requests) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for figure in page.locator("figure svg").all():
        frame, *texts = figure.evaluate(TEXT_BOXES)
        for box in texts:
            assert frame["left"] <= box["left"] <= box["right"] <= frame["right"], box["text"]
        for one, other in combinations(texts, 2):
            across = min(one["right"], other["right"]) - max(one["left"], other["left"])
            down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
            assert min(across, down) <= 0, (one["text"], other["text"])
    text = page.locator("main").inner_text()
    assert not re.search(r"\b(nan|None|inf)\b", text)
    return text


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
    assert page.locator("figure svg").count() == 4
    assert page.locator("#table_2_ranking tbody tr").count() == 27
    assert "decider-api (yes-no)" in page.locator("#figure_4_frontier svg").text_content()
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
        assert preview.locator("#figure_4_frontier svg").bounding_box()["height"] > 200


def test_users_text_stays_text(app, page):
    markup = "<img src=x onerror=alert(1)></svg>{{ 7 * 7 }}"
    queries = ["=1+1 水筒 <script>{{ 7 * 7 }}</script>", "@革の財布 $x^$"]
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
    assert names[0] in page.locator("#figure_1_ranking svg").text_content()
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
    assert "Best bet: bm25" in opened(page)
    for path in Path("out").rglob("*.csv"):
        assert f"`{path.relative_to('out').as_posix()}`" in guide
