"""Where a network runs, at what precision, and its private source of randomness."""

import numpy as np
import torch
from torch import Tensor

from tabletwin.errors import InputError


def find_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, is_present in present.items() if is_present)
    if not present[name]:
        raise InputError(f"PyTorch finds no {name} device here. Set the option device to cpu.")
    return torch.device(name)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware for it, bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))


class TensorRng:
    """Draws random tensors on one device, leaving PyTorch's global generator alone."""

    def __init__(self, device: torch.device, rng: np.random.Generator) -> None:
        self.device = device
        self.generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def gumbel(self, *shape: int) -> Tensor:
        return -(-self.uniform(*shape).clamp_min(1e-12).log()).log()

    def below(self, limit: int | Tensor, *shape: int) -> Tensor:
        """Draw whole numbers from 0 up to but not including `limit`."""
        return torch.randint(2**31, shape, generator=self.generator, device=self.device) % limit

    def choose(self, weights: Tensor, count: int) -> Tensor:
        return torch.multinomial(weights, count, replacement=True, generator=self.generator)
