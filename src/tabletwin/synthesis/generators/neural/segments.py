"""One-hot vectors and softmaxes for many columns at once."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from tabletwin.synthesis.generators.neural.hardware import TensorRng


class Segments:
    """Lays out every column's classes as slots of one matrix: a row a slot, a column a record.

    Columns with equally many classes lie together and are handled as one block, so the number of
    operations depends on how many different sizes there are, not on how many columns.
    """

    def __init__(self, sizes: list[int], device: torch.device) -> None:
        self._order = np.argsort(sizes, kind="stable")
        laid_out = np.array(sizes, dtype=np.int64)[self._order]
        indices = np.argsort(self._order)
        distinct, columns = np.unique(laid_out, return_counts=True)
        self._block_sizes, self._block_widths = distinct.tolist(), (distinct * columns).tolist()
        self._indices = torch.as_tensor(indices, device=device)
        self.device = device
        self.width = sum(sizes)
        self.sizes = torch.tensor(sizes, dtype=torch.int64, device=device)[:, None]
        self.starts = torch.as_tensor((laid_out.cumsum() - laid_out)[indices, None], device=device)

    def by_slot(self, by_column: list[np.ndarray]) -> Tensor:
        """Lay out a number for each class of each column, ready to broadcast over records."""
        numbers = np.concatenate([[], *(by_column[column] for column in self._order)])
        return torch.tensor(numbers[:, None], dtype=torch.float32, device=self.device)

    def one_hot(self, classes: Tensor) -> Tensor:
        slots = torch.zeros(self.width, classes.shape[1], device=self.device)
        return slots.scatter_(0, classes + self.starts, 1.0)

    def rows_by_slot(self, classes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the records that hold each slot, slot after slot, and how many hold each."""
        records, counts = [], []
        for column in self._order.tolist():
            records.append(classes[column].argsort(stable=True).int())
            counts.append(classes[column].long().bincount(minlength=int(self.sizes[column])))
        return torch.cat(records), torch.cat(counts)

    def softmax(self, logits: Tensor) -> Tensor:
        return self._by_block(torch.softmax, logits)

    def log_softmax(self, logits: Tensor) -> Tensor:
        return self._by_block(torch.log_softmax, logits)

    def cross_entropy(self, logits: Tensor, classes: Tensor) -> Tensor:
        """Return the loss for each column and record."""
        return -self.log_softmax(logits).gather(0, classes + self.starts)

    def draw(self, logits: Tensor, torch_rng: TensorRng) -> Tensor:
        """Draw a class for each column and record."""

        def drawn(block: Tensor, axis: int) -> Tensor:
            levels = torch_rng.uniform(len(block), 1, block.shape[2])
            return (block.softmax(axis)[:, :-1].cumsum(axis) < levels).sum(axis, keepdim=True)

        return self._by_block(drawn, logits).long()[self._indices]

    def _by_block(self, along: Callable[[Tensor, int], Tensor], slots: Tensor) -> Tensor:
        blocks = zip(slots.split(self._block_widths), self._block_sizes, strict=True)
        parts = [along(block.unflatten(0, (-1, size)), 1).flatten(0, 1) for block, size in blocks]
        return torch.cat(parts) if parts else slots
