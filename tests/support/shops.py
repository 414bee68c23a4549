"""An invented shop whose true labels are known, and systems that see them through noise."""

import zlib

import numpy as np
import pandas as pd

GAINS = {"Exact": 1, "Substitute": 0.1, "Irrelevant": 0}


def truth(queries=40, products=16):
    """Every pair's label. Its title gives it away to a system that cares to look."""
    generator = np.random.default_rng(0)
    rows = [
        (f"query {query}", f"P{query}-{product}", label, f"{label} {query} {product}")
        for query in range(queries)
        for product, label in enumerate(generator.permutation(list(GAINS) * products)[:products])
    ]
    return pd.DataFrame(rows, columns=["query", "product_id", "label", "title"])


def seeing(noise, seed=0):
    """A function that is a system."""

    def rank(query, texts):
        seeds = ([seed, zlib.crc32(text.encode())] for text in texts)
        luck = [np.random.default_rng(one).normal() for one in seeds]
        return [GAINS[text.split()[0]] + noise * one for text, one in zip(texts, luck, strict=True)]

    return rank


def results(pairs, system, top=None):
    """What a search that ranks like this system returns."""
    scored = pairs.assign(score=system("", pairs["title"].tolist()))
    ranks = scored.groupby("query")["score"].rank(ascending=False).astype(int)
    ranked = scored.assign(rank=ranks)[["query", "product_id", "rank"]]
    return ranked[ranks <= (top or len(pairs))]


def catalog(pairs):
    return pairs[["product_id", "title"]]


def row_of(findings, system, subset="all"):
    tests = findings.tests
    return tests[(tests["system"] == system) & (tests["subset"] == subset)].iloc[0]
