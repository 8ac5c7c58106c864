"""Patients in order of risk, in many samples at once."""

from typing import NamedTuple

import numpy as np

from survcore.runtime.compile import kernel_array, lean_kernel


class ByRisk(NamedTuple):
    """Each risk is a whole number whose lowest bits name its row, since sorting is several times as fast as argsort."""

    keys: np.ndarray  # samples by places
    row_bits: int  # a mask
    tied: np.ndarray  # by sample: neighbours whose keys differ by no more have the same risk

    @classmethod
    def of(cls, risks: np.ndarray, tolerance: float) -> "ByRisk":
        bits, ascending, keys = risks.shape[1].bit_length(), np.sort(risks), np.argsort(risks)
        keys[:, 1:] += np.cumsum(ascending[:, 1:] > ascending[:, :-1] + tolerance, axis=1) << (bits + 1)
        return cls(keys, (1 << bits) - 1, np.full(len(risks), 1 << bits))

    @classmethod
    def of_drawn(cls, risks: np.ndarray, counts: np.ndarray, tolerance: float) -> "ByRisk":
        """Faster, for finite risks, which keep 13 digits of their range among 100,000 patients.

        It leaves out patients with no count, except as padding at the end of a sample.
        """
        bits, lowest = risks.shape[1].bit_length(), risks.min(axis=1)
        scale, keys = 2.0 ** (61 - bits) / (risks.max(axis=1) - lowest + 1), np.empty(risks.shape, np.int64)
        keys = kernel_array(keys[:, : _fill_keys(kernel_array(risks), lowest, scale, counts, bits, keys)], np.int64)
        keys.sort()
        steps = (tolerance * scale + 2).astype(np.int64)  # rounding and the row can each add one
        return cls(keys, (1 << bits) - 1, steps << bits)

    def reversed(self) -> "ByRisk":
        return self._replace(keys=self.keys[:, ::-1].copy())


@lean_kernel
def _fill_keys(
    risks: np.ndarray, lowest: np.ndarray, scale: np.ndarray, counts: np.ndarray, bits: int, keys: np.ndarray
) -> int:
    """Return the most patients drawn in a sample."""
    most = 0
    for sample in range(len(risks)):
        risk, count, key, low, stretch = risks[sample], counts[sample], keys[sample], lowest[sample], scale[sample]
        drawn = absent = 0
        for row in range(len(risk)):
            key[np.uint64(drawn)] = np.int64((risk[row] - low) * stretch) << bits | row
            drawn += count[row] != 0
        while drawn < len(risk) and count[absent]:
            absent += 1
        for place in range(drawn, len(risk)):
            key[np.uint64(place)] = 1 << 62 | absent
        most = drawn if drawn > most else most
    return most
