"""vLLM in this process, with the study's engine settings."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.study import SEED
from esci_mlops.core.text import Pair
from esci_mlops.runtime.local import LocalModel
from esci_mlops.runtime.prompts import Tokens
from esci_mlops.systems._base import Answers, Pace
from esci_mlops.systems._llm._engine import (
    MAX_NEW_TOKENS,
    LanguageModelSettings,
    LocalEngine,
    Render,
    Replies,
)
from esci_mlops.systems._llm._replies import reply_schema

_SEQUENCES_AT_ONCE = 512  # Qwen3.8 does not start on an H100 with more.
# vLLM does not start without a block of recurrent state for each sequence. A gigabyte holds
# about 17 of Qwen3.8's, and its stated memory leaves room for about 100.
_SEQUENCES_IN_STATED_MEMORY = 32
_SEQUENCES_PER_SPARE_GB = 12


def vllm_is_installed() -> bool:
    return find_spec("vllm") is not None


class VllmEngine(LocalEngine):
    name = "vllm"
    pace = Pace(batch_size=4 * _SEQUENCES_AT_ONCE)

    def __init__(self, settings: LanguageModelSettings, local: LocalModel) -> None:
        super().__init__(settings, local)
        self._gpus = max(1, int(settings.gpus or 1))
        self.hosting = replace(local.hosting, gpus=self._gpus)

    def problems(self) -> list[str]:
        found = self._local.problems(self._gpus)
        if not vllm_is_installed():
            found.append(
                "vLLM is not installed. Run `python3 run.py install vllm` or, under conda, "
                "`mlflow run . -e install -P extra=vllm`; or set `engine: transformers`."
            )
        if str(self._local.device) != "cuda":
            found.append(
                "vLLM runs on the GPUs that CUDA_VISIBLE_DEVICES names. Use a GPU and leave "
                "`device` unset, or set `engine: transformers`."
            )
        return found

    def arguments(self) -> dict[str, Any]:
        revision = self.checkpoint.location["revision"]
        return {
            "model": self.checkpoint.model,
            "revision": revision,
            "tokenizer_revision": revision,
            "dtype": self._local.precision,
            "tensor_parallel_size": self._gpus,
            "max_model_len": self._settings.max_length + MAX_NEW_TOKENS,
            **self._batching(),
            "gpu_memory_utilization": 0.9,
            "enable_prefix_caching": True,
            "language_model_only": True,
            "seed": SEED,
            # Otherwise Gemma can write white space until it runs out of tokens.
            "structured_outputs_config": {"backend": "xgrammar", "disable_any_whitespace": True},
        } | self._settings.options

    def _batching(self) -> dict[str, Any]:
        if stated := self._settings.gpu_memory_gb:
            spare = max(0, self._local.gpu_gigabytes(self._gpus) - stated)
            fitting = _SEQUENCES_IN_STATED_MEMORY + int(_SEQUENCES_PER_SPARE_GB * spare)
            return {"max_num_seqs": min(fitting, _SEQUENCES_AT_ONCE)}
        # The room is unknown. Only whole CUDA graphs need every block beforehand.
        return {
            "max_num_seqs": _SEQUENCES_AT_ONCE,
            "compilation_config": {"cudagraph_mode": "PIECEWISE"},
        }

    def load(self) -> None:
        import vllm

        self._model = vllm.LLM(**self.arguments())

    def label_logits(self, prompts: Sequence[Tokens], labels: Tokens) -> Answers:
        completions = self._complete(prompts, max_tokens=1, logprob_token_ids=labels)
        try:
            values = [[one.logprobs[0][label].logprob for label in labels] for one in completions]
        except (LookupError, TypeError):
            raise UserError(
                "vLLM left out a label's probability. Check its version and the system's `options`."
            ) from None
        return Answers(np.array(values))

    def generate(self, pairs: Sequence[Pair], message: Render, design: Design) -> Replies:
        from vllm.sampling_params import StructuredOutputsParams

        prompts = self.encoder(pairs, self.as_chat(message))
        completions = self._complete(
            prompts.ids,
            max_tokens=MAX_NEW_TOKENS,
            structured_outputs=StructuredOutputsParams(json=reply_schema(design)),
        )
        return Replies([one.text for one in completions], truncated=prompts.truncated)

    def _complete(self, prompts: Sequence[Tokens], **sampling: Any) -> list[Any]:
        from vllm import SamplingParams

        # A run is costed as if it ran alone, so it gains nothing from the one before it.
        self._model.reset_prefix_cache()
        # Sorted, each prompt follows the one that it shares most with.
        order = sorted(range(len(prompts)), key=prompts.__getitem__)
        outputs = self._model.generate(
            [{"prompt_token_ids": prompts[position]} for position in order],
            SamplingParams(temperature=0, **sampling),
            use_tqdm=False,
        )
        return [outputs[rank].outputs[0] for rank in np.argsort(order)]
