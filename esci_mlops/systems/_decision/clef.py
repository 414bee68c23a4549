"""Cloudflare's Clef, through the code that is released with its weights."""

import sys
from collections.abc import Sequence
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveInt

from esci_mlops.core.designs import QUESTIONS, Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.runtime.checkpoint import is_commit
from esci_mlops.runtime.local import LocalModel, LocalSettings
from esci_mlops.runtime.prompts import Defuser
from esci_mlops.systems._base import Answers, Pace, Scorer, Settings
from esci_mlops.systems._decision._protocol import option_ids, record, wording

_RELEASED_CODE = "joint_schema_model.py"


class ClefSettings(Settings, LocalSettings):
    max_length: PositiveInt = 16_384
    trust_remote_code: bool = False


class Clef(Scorer):
    settings_type = ClefSettings
    settings: ClefSettings
    designs = QUESTIONS
    pace = Pace(batch_size=512)

    def __init__(self, settings: ClefSettings) -> None:
        super().__init__(settings)
        if not is_commit(settings.revision) and not Path(settings.model).expanduser().is_dir():
            raise UserError(
                f"It runs code from {settings.model}, so set `revision` to a commit's hash."
            )
        self._local = LocalModel(settings)
        self.hosting = self._local.hosting
        self.identity = self._local.identity | {"max_length": settings.max_length}
        if not self._local.checkpoint.is_local:
            # Answers are kept under the short hash that the study cites, however it is written.
            self.identity["model_revision"] = self._local.checkpoint.revision[:8]
        self._model: Any = None

    def problems(self) -> list[str]:
        return self._consent_problems() + self._local.problems()

    def wording(self, design: Design) -> str:
        return wording(design)

    def load(self) -> None:
        if problems := self._consent_problems():
            raise UserError(problems[0])
        checkpoint = self._local.checkpoint
        self._code = _imported(checkpoint.file(_RELEASED_CODE))
        # Given a hub name, it would fetch the latest revision.
        self._model, processor = self._code.load_release_model(
            str(checkpoint.folder()), device=str(self._local.device), dtype=self._local.dtype
        )
        self._local.fit_batches()
        self._tokenizer = processor.tokenizer
        self._defuse = Defuser.of(self._tokenizer)
        self.warm_up()

    def close(self) -> None:
        self._model = None
        self._local.free_memory()

    def _consent_problems(self) -> list[str]:
        if self.settings.trust_remote_code:
            return []
        checkpoint = self._local.checkpoint
        return [
            f"It runs {_RELEASED_CODE} of {checkpoint.model} (revision {checkpoint.revision[:12]}) "
            "on this machine. Read that file, and allow it with `trust_remote_code=`."
        ]

    @torch.inference_mode()
    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        limit = self.settings.max_length
        records = [
            self._code.encode_record(
                self._tokenizer, record(self._defuse(pair), design), max_length=limit
            )
            for pair in pairs
        ]
        lengths = [len(encoded.input_ids) for encoded in records]
        logits = self._local.in_batches(self._logits, records, lengths)
        # Clef sorts the options of a choice.
        answered = list(records[0].questions[0].option_ids)
        order = [answered.index(option) for option in option_ids(design)]
        values = logits.cpu().double().softmax(dim=1)[:, order]
        return Answers(values.numpy(), truncated=[length >= limit for length in lengths])

    def _logits(self, records: Sequence[Any]) -> torch.Tensor:
        batch = self._code.collate_records(
            records, self._tokenizer.pad_token_id, self._local.device
        )
        return torch.stack([questions[0] for questions in self._model(batch)])


def _imported(path: Path) -> Any:
    spec: Any = spec_from_file_location(path.stem, path)
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
