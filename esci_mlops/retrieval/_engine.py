"""Asking a live engine. It is someone's production, so requests are paced and never wasted."""

import os
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import pandas as pd

from esci_mlops._plumbing.environment import home
from esci_mlops._plumbing.pacing import Pacer
from esci_mlops._plumbing.secrets import keep_secret
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import progress, tell
from esci_mlops.core.failures import is_transient
from esci_mlops.core.wording import counted
from esci_mlops.retrieval._base import Retrieved, Search, gathered
from esci_mlops.retrieval._hits import hits_of
from esci_mlops.retrieval._kept import KeptSearches, digest
from esci_mlops.retrieval._settings import EngineSettings
from esci_mlops.retrieval._templates import filled, placeholders


class _Question(NamedTuple):
    query: str
    locale: str
    size: int

    def values(self, key: str) -> dict[str, Any]:
        return {**self._asdict(), "raw_query": self.query, "key": key}


class LiveSearch:
    """An engine can be reindexed or retuned unseen, so each launch asks it anew, unless the last
    one did not `finish` or `reuse_days` allows otherwise. With `fresh`, it always does."""

    def __init__(self, settings: EngineSettings, fresh: bool = False) -> None:
        self._settings = settings
        self._fresh = fresh
        self._kept = KeptSearches(home() / "first-stages" / digest(settings.identity))

    def unanswered(self, queries: pd.DataFrame, size: int) -> int:
        """How many requests `retrieve` would send. This sends none."""
        requests = set(map(digest, self._questions(queries, size)))
        return sum(self._reusable(request) is None for request in requests)

    def retrieve(self, queries: pd.DataFrame, size: int) -> Retrieved:
        settings, questions = self._settings, self._questions(queries, size)
        names = list(map(digest, questions))
        wanted = dict(zip(names, questions, strict=True))
        searches = {name: kept for name in wanted if (kept := self._reusable(name))}
        if searches:
            oldest = min(search.searched_at for search in searches.values())
            tell(
                f"Reusing what {settings.kind} returned for "
                f"{counted(len(searches), 'query', 'queries')} since {oldest:%Y-%m-%d %H:%M} UTC."
            )
        if len(searches) < len(wanted):
            self._ask(wanted, searches)
        if not any(search.hits for search in searches.values()):
            self._kept.discard(wanted)
            raise UserError(
                f"first_stage: {settings.kind} found nothing for any query. Check the fields that "
                "the template searches, the path in `hits`, and that the index holds products."
            )
        identity = settings.identity | {"size": size}
        found = gathered(queries, [searches[n] for n in names], identity, list(settings.fields))
        _check(found, settings, size)
        return found

    def finish(self) -> None:
        """From now on, the replies so far serve only under `reuse_days`."""
        self._kept.finish()

    def _key(self) -> str:
        """The key or password from the environment, if the settings name one."""
        name = self._settings.api_key_env
        key = keep_secret(os.environ.get(name, "").strip()) if name else ""
        if name and not key:
            raise UserError(
                f"first_stage: The environment variable {name} is not set. Export it, and run "
                "the command again."
            )
        if not (key.isprintable() and (key.isascii() or self._settings.user)):
            raise UserError(f"first_stage: {name} holds characters that no key has. Set it again.")
        return key

    def _ask(self, wanted: Mapping[str, _Question], searches: dict[str, Search]) -> None:
        from esci_mlops._plumbing.http import JsonService

        settings, key = self._settings, self._key()
        service = JsonService(
            settings.url, self._authorization(key), settings.timeout_seconds, self._remedy
        )
        pacer = Pacer(settings.concurrency, settings.requests_per_second, settings.attempts)
        seen_hits = any(search.hits for search in searches.values())
        latest = ""

        def send(name: str) -> Search:
            nonlocal latest
            question = wanted[name]
            method, route, parts = settings.request(question.values(key))
            headers = filled(settings.headers, question.values(key))
            need_titles = "title" in settings.fields and not seen_hits
            latest, started = question.query, time.perf_counter()
            with service.request(method, route, headers=headers, **parts) as reply:
                seconds = time.perf_counter() - started
                hits = hits_of(reply, settings, question.size, need_titles)
            return Search(hits, seconds, datetime.now(UTC))

        def keep(name: str, search: Search) -> None:
            nonlocal seen_hits
            self._kept.write(name, search)
            searches[name] = search
            seen_hits = seen_hits or bool(search.hits)
            task.update()

        asking = progress(f"Asking {settings.kind}", len(wanted), len(searches), "queries")
        with closing(service), asking as task:
            try:
                pacer.send_all([name for name in wanted if name not in searches], send, keep)
            except UserError as error:
                so_far = (
                    f" It stopped near the query {latest!r}. The results of {len(searches):,} of "
                    f"{len(wanted):,} queries are kept for a day."
                ) + (" Leave out `fresh=` to go on from them." if self._fresh else "")
                raise UserError(f"first_stage: {error}{so_far if searches else ''}") from None

    def _authorization(self, key: str) -> dict[str, str]:
        settings = self._settings
        if settings.user:
            pair = keep_secret(b64encode(f"{settings.user}:{key}".encode()).decode())
            return {"Authorization": f"Basic {pair}"}
        placed = "key" in placeholders(settings.template)
        return {"Authorization": f"{settings.key_scheme} {key}"} if key and not placed else {}

    def _remedy(self, status: int, content: bytes) -> str | None:
        settings = self._settings
        if status in (401, 403):
            if settings.api_key_env:
                return f"Check the key in {settings.api_key_env}, and that it may search there."
            return "Set `api_key_env` to a variable that holds a key, or the password of `user`."
        if is_transient(status):
            return None
        if status == 400:
            return "Check the request's template."
        names = (name for name in ("index", "collection", "path") if settings.template.get(name))
        return f"Check {' and '.join(f'`{name}`' for name in (*names, 'url'))}."

    def _questions(self, queries: pd.DataFrame, size: int) -> list[_Question]:
        """Unless the template tells locales apart, one request serves a query in all of them."""
        by_locale = "locale" in placeholders(self._settings.template)
        rows = zip(queries["query"], queries["locale"], strict=True)
        return [_Question(query, locale if by_locale else "", size) for query, locale in rows]

    def _reusable(self, name: str) -> Search | None:
        reuse_for = timedelta(days=self._settings.reuse_days)
        return None if self._fresh else self._kept.read(name, reuse_for)


def _check(found: Retrieved, settings: EngineSettings, size: int) -> None:
    """Faults of the template that no single reply shows."""
    results = found.results
    for name, path in settings.fields.items():
        if not results[f"field.{name}"].any():
            tell(f"No hit has the {name} at {path!r}, so the systems read products without it.")
    counts = results.groupby(["locale", "query_id"]).size()
    if counts.max() < size and (counts == counts.max()).mean() > 0.5:
        tell(
            f"{settings.kind} returned at most {counts.max()} of the {size} results asked for. If "
            "that is its page size, put {{size}} where the request sets it."
        )
