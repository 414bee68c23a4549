"""The page and the terminal for a shop with a first stage: nothing may contradict the headline."""

import re
from pathlib import Path

import pandas as pd
import pytest

import esci_mlops
from esci_mlops.report import _explorer
from tests.support.browser import WIDTHS, opened, rows_of
from tests.support.shops import catalog, results, row_of, seeing, truth

PAIRS = truth(30, products=24)
LIVE = results(PAIRS, seeing(1.5, seed=9), top=20)
TRAFFIC = pd.DataFrame(
    {"query": PAIRS["query"].unique(), "searches": range(40, 10, -1), "band": ["a", "b"] * 15}
)
VERDICT = re.compile(r"\b(better|worse)\b(?!\.)")


def changes(page):
    return [float(text.split()[0]) for text in page.locator(".change").all_inner_texts()]


def test_the_first_screen_answers_and_every_query_can_be_found(app, page, monkeypatch):
    systems = {"good": seeing(0.5), "slow": seeing(0), "poor": seeing(3)}
    esci_mlops.score(data=PAIRS, first_stage=LIVE, traffic=TRAFFIC, systems=systems)
    for name, (ms, usd) in {"good": (40, 8.1e-4), "slow": (900, 1), "poor": (1, 1.1e-6)}.items():
        for metric, value in {"latency_p95_ms": ms, "usd_per_1k_queries": usd}.items():
            app.client.log_metric(app.run(system=name).info.run_id, metric, value, step=1)
    findings = esci_mlops.compare(out="out", max_latency_ms=100, measure="ndcg@10,p@3")
    answer, test = findings.answers["default"], row_of(findings, "good")
    opened(page)

    assert page.locator("h1").inner_text() == "Use good."
    assert page.locator(".facts b").first.inner_text() == f"{answer.gain:+.3f}"
    assert page.locator(".next code").inner_text() == answer.step.command
    table = rows_of(page, ".systems")
    standings = [table[name]["Standing"] for name in ("good", "slow", "production")]
    assert standings == ["recommended", "ruled out", "behind"]
    assert page.locator(".tests").count() == 2
    for drawing in page.locator("#figure_4_frontier svg").all():
        x = {
            one.text_content(): float(one.get_attribute("cx"))
            for one in drawing.locator("circle").all()
        }
        assert x["poor"] + 50 < x["good"] < x["slow"] - 50
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 844})
        box = page.locator(".next").bounding_box()
        assert box["y"] + box["height"] < 844

        page.get_by_label("Find").fill("")
        page.get_by_role("button", name="Show more").click()
        assert changes(page) == sorted(changes(page))
        assert len(changes(page)) == test["queries"]
        page.get_by_label("Find").fill("QUERY 17")
        assert page.locator(".query").count() == 1

    page.locator("[name=ours]").select_option(label="slow")
    page.locator("[name=theirs]").select_option(label="production")
    page.locator(".query summary").click()
    shown = LIVE.query("query == 'query 17'").merge(PAIRS).sort_values("rank")[:10]
    theirs = page.locator(".query ol").last
    assert theirs.locator("[lang]").all_inner_texts() == shown["title"].tolist()
    assert theirs.locator(".label").all_inner_texts() == shown["label"].str.lower().tolist()
    every = pd.read_csv("out/tables/queries.csv").set_index("query")
    gains = every["ndcg_at_10 slow"] - every["ndcg_at_10 production"]
    assert changes(page) == [pytest.approx(gains["query 17"], abs=6e-4)]

    # A notebook's frame, and a page past its size.
    monkeypatch.setattr(_explorer, "MOST_QUERIES", 4)
    page.goto("about:blank")
    page.set_content(esci_mlops.compare(max_latency_ms=100)._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("[name=order]").select_option(label="Largest gain first")
    moved = (every["ndcg_at_10 good"] - every["ndcg_at_10 production"]).abs().nlargest(4)
    assert set(frame.locator(".query summary [lang]").all_inner_texts()) == set(moved.index)
    assert "4 of 30" in frame.locator("#queries").inner_text()

    plain = page.context.browser.new_page(java_script_enabled=False)
    plain.goto(Path("out/report.html").absolute().as_uri())
    assert not plain.locator("#explorer").is_visible()
    assert plain.locator(".query").count() >= 5


def test_where_unjudged_results_decide_no_system_is_called_better_or_worse(app, page):
    judged = PAIRS.merge(LIVE[LIVE["rank"] <= 10]).drop(columns=["title", "rank"])
    data = {"data": judged, "catalog": catalog(PAIRS), "traffic": TRAFFIC}
    esci_mlops.score(**data, first_stage=LIVE, systems={"good": seeing(0.5)})
    printed = app("compare", "--out=out")
    text = opened(page)
    assert page.locator("h1").inner_text().startswith("Judge more")
    assert not VERDICT.search(printed + text)
    assert page.locator(".facts, table .good, table .bad").count() == 0
    assert not re.search(r"[+-]0\.\d", page.locator("#answer").inner_text())
    row = rows_of(page, ".systems")["good"]
    assert float(row["Against production"]) < 0 < float(row["Skipping unjudged"])
    assert not pd.read_csv("out/tables/slices.csv")["significant"].any()
    assert "1.000" not in page.locator(".ceiling").inner_text()
    page.locator(".query summary").first.wait_for()
    assert page.locator(".query li:has(.unjudged) [lang]").first.text_content() in set(
        PAIRS["title"]
    )


def test_a_run_on_the_judged_pool_does_not_seem_to_beat_production(app, page):
    PAIRS.to_csv("judged.csv", index=False)
    LIVE.to_csv("live.csv", index=False)
    esci_mlops.score(data="judged.csv", systems={"perfect": seeing(0)})
    app("import", "--data=judged.csv", "--predictions=live.csv", "--name=production")
    printed = app("compare", "--out=out")
    text = opened(page)
    assert page.locator("h1").inner_text().startswith("Keep production")
    assert not VERDICT.search(printed + text)
    assert not re.search(r"\+0\.\d|1\.000", printed + text)
    assert page.locator("figure").count() == 0
    assert rows_of(page, ".systems")["perfect"]["Standing"] == "not comparable"
