"""The links that commands print, opened in a browser 1280 pixels wide."""

import json
import re
import shlex

from tests.support.browser import mlflow_ui
from tests.support.tables import HEADER, small_shop, write

WIDTH = 1280
COLUMNS = [
    *(f"tags.`{name}`" for name in ("locale", "data")),
    *(f"metrics.`{name}`" for name in ("ndcg_at_5", "latency_p95_ms", "usd_per_million_searches")),
]


def printed(output):
    return dict(re.findall(r"^([A-Z][\w ,]+): +(http\S+|.* ui --store .*)$", output, re.M))


def shown(page, text):
    page.get_by_text(text).locator("visible=true").first.wait_for()


def names(page, count):
    links = page.locator(".ag-row a[href*='/runs/']")
    links.nth(count - 1).wait_for()
    return links.all_inner_texts()


def table_fits(page):
    for column in COLUMNS:
        box = page.locator(f'.ag-row [col-id="{column}"]').first.bounding_box()
        assert box["x"] + box["width"] <= WIDTH, column
    return page.locator(f'.ag-row [col-id="{COLUMNS[-1]}"]').all_inner_texts()


def test_a_run_shows_its_ranking_and_its_data(app):
    data = write(HEADER + "<b>desk,a,I,Lamp\n<b>desk,b,E,Desk <script>\n")
    app("score", "--data", data, "--systems=bm25")
    run = app.run(system="bm25")
    page = app.artifact(run, "top_results.html").read_text("utf-8")
    assert "&lt;b&gt;desk" in page
    assert re.findall(r"<tr><td>(\d)<td>(.*?)<td>(\w+)", page) == [
        ("1", "Desk &lt;script&gt;", "exact"),
        ("2", "Lamp", "irrelevant"),
    ]
    data = run.inputs.dataset_inputs[0].dataset
    assert json.loads(data.profile)["num_rows"] == run.data.metrics["pairs"]
    assert "label" in [column["name"] for column in json.loads(data.schema)["mlflow_colspec"]]


def test_each_link_opens_on_what_it_promises(app, page, monkeypatch):
    page.set_viewport_size({"width": WIDTH, "height": 800})
    app("score", "--data", small_shop(), "--systems=random")
    links = printed(app("score", "--systems=random,bm25", "--locales=us,es", "--measure=ndcg@5"))
    links |= printed(app("compare"))
    runs = [run for run in app.runs(data="demo") if "system" in run.data.tags]
    best_first = [r.info.run_name for r in sorted(runs, key=lambda r: -r.data.metrics["ndcg_at_5"])]
    monkeypatch.delenv("MLFLOW_TRACKING_URI")

    with mlflow_ui(shlex.split(links["Start MLflow"])) as served:
        page.goto(served(links["Runs table"]))
        assert names(page, 4) == best_first
        costs = table_fits(page)
        assert [bool(re.fullmatch(r"[\d.]{1,8}", cost)) for cost in costs] == [True] * 4

        page.get_by_text("bm25 us").click()
        shown(page, "Model registry")  # The GenAI mode has no such entry.
        shown(page, "score demo")
        page.go_back()
        assert table_fits(page) == costs
        page.reload()
        assert table_fits(page) == costs

        page.goto(served(links["Side by side, us"]))
        page.locator(".bars .point").nth(5).wait_for()
        assert names(page, 2) == [name for name in best_first if name.endswith("us")]
        for column in COLUMNS[2:]:
            box = page.get_by_title(column.split("`")[1], exact=True).first.bounding_box()
            assert box["y"] < 600
            assert box["x"] < WIDTH - 100

        page.goto(served(links["Results"]))
        page.frame_locator("iframe").get_by_text("bm25").first.wait_for()

        # `ui` itself opens on the data that was scored last.
        page.goto(re.sub("(?<=ShareKey=)\\w+", "scored-runs", served(links["Runs table"])))
        assert names(page, 4) == best_first
