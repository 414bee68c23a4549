"""Whether a GPU can run this build of PyTorch."""

import re
import warnings

import torch


def cuda_fault(index: int = 0) -> str | None:
    """Why a GPU that is present cannot be used, with the remedy."""
    if index >= torch.cuda.device_count():
        return None
    # The count comes from the driver's management library, which works even if CUDA cannot start.
    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.is_available():
            return (
                f"CUDA {torch.version.cuda} cannot start, most likely because the NVIDIA driver is "
                "older than it. Update the driver"
            )
        card = torch.cuda.get_device_capability(index)
    built_for = re.findall(r"(?:sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    oldest = min(((int(major), int(minor)) for major, minor in built_for), default=card)
    if card < oldest:
        return (
            f"The {torch.cuda.get_device_name(index)} has compute capability {card[0]}.{card[1]}, "
            f"and this PyTorch needs {oldest[0]}.{oldest[1]}. Use a newer GPU"
        )
    return None


def cuda_is_usable(index: int = 0) -> bool:
    return index < torch.cuda.device_count() and cuda_fault(index) is None
