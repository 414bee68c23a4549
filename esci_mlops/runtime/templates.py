"""The text in which a decoder was trained to read a pair."""

import re

from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.runtime.checkpoint import Checkpoint
from esci_mlops.runtime.modules import model_config
from esci_mlops.runtime.prompts import CHATML

_SLOTS = {"{query}": 0, "{product}": 1}
_SLOT = re.compile("|".join(map(re.escape, _SLOTS)))
_QWEN_INSTRUCTION = "Given a web search query, retrieve relevant passages that answer the query"


def filled(template: str, pair: Pair) -> str:
    """
    >>> filled("Q: {query} P: {product}", Pair("{product}", "Desk"))
    'Q: {product} P: Desk'
    """
    return _SLOT.sub(lambda slot: pair[_SLOTS[slot[0]]], template)


def is_template(text: str) -> bool:
    return all(slot in text for slot in _SLOTS)


def qwen_reranker_template(instruction: str) -> str:
    system = (
        "Judge whether the Document meets the requirements based on the Query and the "
        'Instruct provided. Note that the answer can only be "yes" or "no".'
    )
    user = f"<Instruct>: {instruction}\n<Query>: {{query}}\n<Document>: {{product}}"
    return CHATML.format(system=system, user=user)


def own_template(checkpoint: Checkpoint, instruction: str | None = None) -> str:
    """The template that a checkpoint ships, or that its makers publish."""
    if shipped := _shipped_template(checkpoint, instruction):
        return shipped
    if "qwen3-reranker" in checkpoint.model.lower():
        return qwen_reranker_template(instruction or _QWEN_INSTRUCTION)
    raise UserError(
        f"{checkpoint.model} is a decoder, and its files do not say how it reads a pair. Copy the "
        'prompt from its model card, as in `template: "query: {query} document: {product}"`.'
    )


def _shipped_template(checkpoint: Checkpoint, instruction: str | None) -> str | None:
    """A reranker's chat template reads the roles `query` and `document`."""
    from jinja2 import TemplateError

    tokenizer = checkpoint.tokenizer()
    # A chat model's template would print any role that it is given.
    if not re.search("""["']document["']""", str(tokenizer.chat_template)):
        return None
    config = model_config(checkpoint)
    instruction = instruction or config.get("prompts", {}).get(config.get("default_prompt_name"))
    said = {"system": instruction, "query": "{query}", "document": "{product}"}
    messages = [{"role": role, "content": text} for role, text in said.items() if text]
    try:
        rendered = str(tokenizer.apply_chat_template(messages, tokenize=False))
    except TemplateError:
        return None
    return rendered if is_template(rendered) else None
