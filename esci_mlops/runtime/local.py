"""What the kinds that run a model in this process share: device, precision and memory."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.core.records import Record
from esci_mlops.core.usage import Hosting
from esci_mlops.runtime.checkpoint import Checkpoint
from esci_mlops.runtime.cuda import cuda_fault, cuda_is_usable
from esci_mlops.runtime.onednn import multiply_with_onednn

Row = TypeVar("Row")
Result = TypeVar("Result")
# The most that a pass holds for each token, in multiples of the model's width. Qwen3.5's 9B and
# 27B models hold 32 and 37.
_ACTIVATIONS_PER_TOKEN = 48
_MOST_STREAMS = 8  # More would queue for the interpreter.


class LocalSettings(Record):
    """
    Attributes:
        batch_tokens: The most tokens in one forward pass, padding included.
        gpu_memory_gb: What the model needs, if it is too large to fall back to a CPU.
    """

    model: str
    revision: str | None = None
    device: str = Field("auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    batch_tokens: PositiveInt | None = None
    gpu_memory_gb: PositiveFloat | None = None


class LocalModel:
    """A checkpoint's place on this machine."""

    def __init__(self, settings: LocalSettings) -> None:
        self._settings = settings
        self.checkpoint = Checkpoint.resolve(settings.model, settings.revision)
        wants_gpu = cuda_is_usable() or settings.gpu_memory_gb
        automatic = "cuda" if wants_gpu and str(settings.precision) != "int8" else "cpu"
        self.device = torch.device(automatic if settings.device == "auto" else settings.device)
        self.on_gpu = self.device.type != "cpu"
        self.precision: str = settings.precision
        if settings.precision == "auto":
            # GPUs before Ampere only emulate bfloat16, slowly.
            self.precision = "bfloat16" if self.capability >= (8, 0) else "float32"
        loaded_as = "float32" if self.precision == "int8" else self.precision
        self.dtype: torch.dtype = getattr(torch, loaded_as)
        # A CPU is fastest while a batch stays in its cache; a GPU needs filling.
        self.batch_tokens = settings.batch_tokens or (32_768 if self.on_gpu else 512)

    @property
    def identity(self) -> dict[str, Any]:
        return self.checkpoint.identity | {"precision": self.precision, "on": self.device.type}

    @property
    def hosting(self) -> Hosting:
        if not self.on_gpu:
            return Hosting.this_cpu()
        name = torch.cuda.get_device_name(self.device) if self._has_cuda() else self.device
        return Hosting(f"GPU: {name}", gpus=1)

    @property
    def capability(self) -> tuple[int, int]:
        """Its GPU's compute capability, or zeros."""
        return torch.cuda.get_device_capability(self.device) if self._has_cuda() else (0, 0)

    def problems(self, gpus: int = 1, growth: float = 1, remedy: str = "") -> list[str]:
        """
        Args:
            growth: How many times `gpu_memory_gb` the model takes on its engine.
            remedy: What would spare it that growth.
        """
        problem = self._device_problem(gpus) or self._memory_problem(gpus, growth, remedy)
        return [problem] if problem else self.checkpoint.problems()

    def gpu_gigabytes(self, gpus: int = 1) -> float:
        if not self._has_cuda():
            return 0
        return float(torch.cuda.get_device_properties(self.device).total_memory / 1e9 * gpus)

    def _device_problem(self, gpus: int) -> str | None:
        if self.device.type == "mps" and not torch.backends.mps.is_available():
            return "This machine has no Apple GPU. Set `device: cpu`."
        if self.device.type != "cuda":
            return None
        if fault := cuda_fault(self.device.index or 0):
            return f"{fault}, or set `device: cpu`."
        if not self._has_cuda():
            needed = self._settings.gpu_memory_gb
            size = f" with {needed:g} GB" if needed else ""
            return f"It needs a GPU{size}, and none was found. Use one, or set `device: cpu`."
        if gpus > (found := torch.cuda.device_count()):
            return f"It is to run on {gpus} GPUs, and this machine has {found}. Lower `gpus`."
        return None

    def _memory_problem(self, gpus: int, growth: float, remedy: str) -> str | None:
        needed, present = (self._settings.gpu_memory_gb or 0) * growth, self.gpu_gigabytes(gpus)
        if self._settings.precision == "auto" and self.precision == "float32":
            needed, remedy = 2 * needed, "set `precision: float16`, as this GPU has no bfloat16"
        if not 0 < present < needed:
            return None
        return (
            f"It needs {needed:g} GB of GPU memory and has {present:.0f}. Use a larger GPU, or "
            f"{remedy or 'lower `gpu_memory_gb` for a smaller model'}."
        )

    @property
    def load_options(self) -> dict[str, Any]:
        """For `from_pretrained`. A large model may not fit in the host's memory."""
        large = self.on_gpu and self._settings.gpu_memory_gb
        return {"dtype": self.dtype} | ({"device_map": self.device} if large else {})

    def load(self, model_class: Any, optional: tuple[str, ...] = ()) -> Any:
        """The model, ready to score."""
        return self.place(self.checkpoint.load(model_class, optional, **self.load_options)).eval()

    def place(self, model: Any) -> Any:
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise
        # fetching fresh pages for every activation can take a quarter of a CPU's time.
        torch.empty(31 * 2**20, dtype=torch.uint8)
        if not self.on_gpu and self.precision == "float32":
            multiply_with_onednn(model)
        model = model.to(self.device)
        self.fit_batches()
        return model

    def fit_batches(self) -> None:
        """Once the weights are on a GPU, size batches to the memory that they leave."""
        if self._has_cuda() and not self._settings.batch_tokens:
            config = self.checkpoint.config
            width = config.get("text_config", config).get("hidden_size", 1024)
            torch.cuda.empty_cache()
            free, _ = torch.cuda.mem_get_info(self.device)
            room = free // (_ACTIVATIONS_PER_TOKEN * width * self.dtype.itemsize)
            self.batch_tokens = max(1, min(self.batch_tokens, room))

    def in_batches(
        self,
        forward: Callable[[list[Row]], torch.Tensor],
        rows: Sequence[Row],
        lengths: Sequence[int],
        spread: Callable[..., Iterable[torch.Tensor]] = map,
    ) -> torch.Tensor:
        """`forward` of every row, in the rows' order, computed on batches of similar length."""

        def attempt() -> torch.Tensor:
            batches = list(batches_by_length(lengths, self.batch_tokens))
            inputs = [[rows[position] for position in batch] for batch in batches]
            outputs = torch.cat(list(spread(forward, inputs)))
            return outputs[np.concatenate(batches).argsort()]

        # Training holds every batch until its backward pass, so smaller ones would not help.
        return attempt() if torch.is_grad_enabled() else self.within_memory(attempt, lengths)

    def within_memory(self, attempt: Callable[[], Result], lengths: Sequence[int]) -> Result:
        """Halve `batch_tokens` for good each time that an attempt runs out of GPU memory."""
        while True:
            with suppress(torch.OutOfMemoryError):  # Its traceback holds the failed pass's tensors.
                return attempt()
            self.free_memory()
            tried = min(self.batch_tokens, max(lengths) * len(lengths))
            if tried <= max(lengths):
                raise UserError(
                    f"The GPU has no memory left for one input of {max(lengths):,} tokens. Stop "
                    "other programs that use it, lower `max_length`, or use a larger GPU."
                )
            self.batch_tokens = tried // 2
            tell(f"The GPU ran out of memory. Batches now hold {self.batch_tokens:,} tokens.")

    def tokenizer(self) -> Any:
        return self.checkpoint.tokenizer()

    def free_memory(self) -> None:
        gc.collect()
        if self._has_cuda():
            torch.cuda.empty_cache()

    def _has_cuda(self) -> bool:
        return self.device.type == "cuda" and cuda_is_usable(self.device.index or 0)


def batches_by_length(lengths: Sequence[int], batch_tokens: int) -> Iterator[list[int]]:
    """Positions grouped by similar length, longest first, so that little is spent on padding."""
    order = sorted(range(len(lengths)), key=lambda position: -lengths[position])
    start = 0
    while start < len(order):
        size = max(1, batch_tokens // lengths[order[start]])
        yield order[start : start + size]
        start += size


def in_streams(forward: Callable[[Row], torch.Tensor], batches: list[Row]) -> list[torch.Tensor]:
    """`map` for inference on a CPU. Cores that share one small batch keep waiting for each
    other, so each takes whole batches instead."""
    threads = torch.get_num_threads()
    streams = min(threads, len(batches), _MOST_STREAMS)
    if streams == 1:
        return list(map(forward, batches))

    def take_share_of_threads() -> None:
        torch.get_num_threads()  # A thread's first call sets its default, which would undo this.
        torch.set_num_threads(threads // streams)

    try:
        with ThreadPoolExecutor(streams, initializer=take_share_of_threads) as pool:
            return list(pool.map(torch.inference_mode()(forward), batches))
    finally:
        torch.set_num_threads(threads)


def padded(rows: Sequence[Sequence[int]], value: int, side: str = "right") -> torch.Tensor:
    width = max(map(len, rows))
    table = np.full((len(rows), width), value, np.int64)
    for line, row in zip(table, rows, strict=True):
        line[slice(len(row)) if side == "right" else slice(width - len(row), width)] = row
    return torch.from_numpy(table)
