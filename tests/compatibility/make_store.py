"""Make the archive of a release's store. README.md beside this file says how to run it."""

import multiprocessing
import os
import random
import socket
import sqlite3
import sys
import tarfile
import threading
from pathlib import Path

import pandas as pd

FOLDER = Path("/tmp/shop")
PORT = 18471
LOOKS = {"E": "perfect", "S": "similar", "C": "accessory", "I": "unrelated"}
ADDRESS = f"http://127.0.0.1:{PORT}"
PLAN = f"""\
data: judged.csv
references: [bm25]
systems:
  random: {{}}
  bm25: {{}}
  tiny: {{kind: cross-encoder, model: ./tiny, device: cpu}}
  top-3: {{kind: cascade, first: bm25, second: tiny, top_k: 3}}
  verified:
    {{kind: decision, url: "{ADDRESS}/v1/systemone", model: judge-1.2.3, reports_version: true,
     usd_per_million_tokens: 0.04}}
  unverified:
    {{kind: decision, url: "{ADDRESS}/v1/systemone", model: judge-latest, reuse_days: 36500,
     usd_per_million_tokens: 0.04}}
  hosted:
    {{kind: rerank, url: "{ADDRESS}/v1/rerank", model: ranker, reuse_days: 36500,
     usd_per_1k_searches: 2}}
"""
RECIPE = """\
base: ./tiny
name: shop
test_share: 0.3
hyperparameters: {learning_rate: 0.01, epochs: 3}
search:
  learning_rate: {low: 0.002, high: 0.02, log: true}
"""


def judged(queries, locales):
    """One word of each title gives its label away."""
    rows = []
    for locale, query in ((locale, query) for locale in locales for query in queries):
        chance = random.Random(f"{locale} {query}")
        labels = chance.sample(list("ESCI") * 2, 8)
        for product, label in enumerate(labels):
            words = [f"w{number}" for number in chance.sample(range(60), 5)]
            rows.append(
                {
                    "query": f"w{query % 60} {locale} {query}",
                    "product_id": f"P{query}-{product}",
                    "label": label,
                    "title": " ".join([LOOKS[label], *words[:3]]),
                    "brand": words[3],
                    "material": words[4],
                    "locale": locale,
                }
            )
    return pd.DataFrame(rows)


def write_inputs():
    judged(range(40), ["us"]).to_csv("train.csv", index=False)
    pairs = judged(range(100, 112), ["us", "es"])
    pairs.to_csv("judged.csv", index=False)
    # Production misses two judged products of each query, and returns two that nobody judged.
    live = pairs.groupby("query").head(6)[["query", "product_id", "locale"]]
    first = live.groupby("query").head(2)
    unjudged = first.assign(product_id=first["product_id"] + "-new")
    live = pd.concat([live, unjudged]).sample(frac=1, random_state=0)
    live["rank"] = live.groupby("query").cumcount() + 1
    live.sort_values(["query", "rank"]).to_csv("live.csv", index=False)
    Path("plan.yaml").write_text(PLAN)
    Path("recipe.yaml").write_text(RECIPE)


def reply(request, handler):
    from tests.support.service import decide, weights

    if "documents" not in request:
        return decide(request)
    scores = [weights(request["query"] + text, 2)[0] for text in request["documents"]]
    results = [{"index": n, "relevance_score": score} for n, score in enumerate(scores)]
    return {"results": results, "meta": {"billed_units": {"search_units": 1}}}


def run(line):
    from esci_mlops.cli import commands

    commands(line.split(), standalone_mode=False)


def search_until_killed():
    from esci_mlops.training.fitting import Fitting
    from tests.support.training import save_base

    save_base("tiny", labels=["LABEL_0"])
    fit, fitted = Fitting.run, []

    def die_in_the_second(self, *arguments):
        if fitted:
            os._exit(9)
        fitted.append(fit(self, *arguments))

    Fitting.run = die_in_the_second
    run("train --recipe recipe.yaml --data train.csv --trials 3 --name searched")


def use_the_release():
    from tests.support.service import Handler, Service, ThreadingHTTPServer

    service = Service()
    ThreadingHTTPServer.__init__(service, ("127.0.0.1", PORT), Handler)
    service.reply = reply
    threading.Thread(target=service.serve_forever, daemon=True).start()
    train = "train --recipe recipe.yaml --data train.csv --trials 0"
    for line in (
        f"{train} --fields title,material",
        "promote --name shop",
        train,
        "promote --name shop --override newer",
        "freeze --plan plan.yaml",
        "score --plan plan.yaml",
        "score --data judged.csv --systems models:/shop@champion",
        "score --data judged.csv --systems models:/shop/1 --fields title,material --experiment own",
        "import --data judged.csv --predictions live.csv --name production",
        "compare --out results",
    ):
        run(line)


def pack(archive):
    def anonymous(entry):
        if "__pycache__" not in entry.name and "lock" not in Path(entry.name).name:
            return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    for path in Path().rglob("*.db"):
        database = sqlite3.connect(path)
        database.execute("VACUUM")
        database.close()
    with tarfile.open(archive, "w:xz", preset=9) as file:
        file.add(".", filter=anonymous)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    FOLDER.mkdir()
    os.chdir(FOLDER)
    os.environ |= {"LOGNAME": "user", "ESCI_MLOPS_HOME": str(FOLDER / "home")}
    os.environ |= {"MLFLOW_TRACKING_URI": f"sqlite:///{FOLDER}/mlflow.db"}
    os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
    socket.gethostname = lambda: "host"
    write_inputs()
    for step, status in ((search_until_killed, 9), (use_the_release, 0)):
        process = multiprocessing.get_context("fork").Process(target=step)
        process.start()
        process.join()
        assert process.exitcode == status
    pack(archive)
