"""A hard cap on what one launch pays vendors."""

import math
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from esci_mlops.core.wording import dollars
from esci_mlops.systems import UnavailableError

# A bill is known only afterwards, so a request holds a multiple of what it should cost. Near the
# cap this leaves room for only one at a time, and each bill corrects the next expectation.
_HELD_AMONG_OTHERS = 20
_HELD_ALONE = 2
_HELD_BEFORE_ANY_BILL = 4


@dataclass
class Charge:
    """What a request cost. Left unknown, it is taken to have cost what was expected."""

    usd: float = math.nan
    estimated: bool = False


class Budget:
    """
    Attributes:
        billed_usd: What the answers cost.
        estimated_usd: The part of that which is a bound, because a reply gave no usage.
        unconfirmed_usd: The expected cost of requests whose bill never arrived.
        waits: How often a request had to wait for room under the cap.
    """

    def __init__(self, cap_usd: float) -> None:
        self.cap_usd = cap_usd
        self.billed_usd = 0.0
        self.estimated_usd = 0.0
        self.unconfirmed_usd = 0.0
        self.waits = 0
        self._held: list[float] = []
        self._worst_ratio: dict[Hashable, float] = defaultdict(float)
        self._changed = threading.Condition()

    @contextmanager
    def spending(self, system: Hashable, estimate_usd: float) -> Iterator[Charge]:
        """Wait until a request fits under the cap, and settle it afterwards."""
        charge = Charge()
        if not estimate_usd:
            yield charge
            return
        held = self._hold(system, estimate_usd)
        try:
            yield charge
        finally:
            with self._changed:
                self._held.remove(held)
                if math.isnan(charge.usd):
                    self.unconfirmed_usd += self._expected(system, estimate_usd)
                else:
                    self.billed_usd += charge.usd
                    self.estimated_usd += charge.usd * charge.estimated
                    ratio = charge.usd / estimate_usd
                    self._worst_ratio[system] = max(self._worst_ratio[system], ratio)
                self._changed.notify_all()

    def _expected(self, system: Hashable, estimate_usd: float) -> float:
        return estimate_usd * max(self._worst_ratio[system], 1)

    def _hold(self, system: Hashable, estimate_usd: float) -> float:
        with self._changed:
            while True:
                expected = self._expected(system, estimate_usd)
                spent = self.billed_usd + self.unconfirmed_usd
                left = self.cap_usd - spent - sum(self._held)
                alone = _HELD_ALONE if self._worst_ratio[system] else _HELD_BEFORE_ANY_BILL
                if left >= expected * (_HELD_AMONG_OTHERS if self._held else alone):
                    self._held.append(expected * _HELD_AMONG_OTHERS)
                    return self._held[-1]
                if not self._held:
                    raise UnavailableError(
                        f"Stopped at US${spent:,.4f}, short of the budget of "
                        f"US${dollars(self.cap_usd)}. The answers so far are kept: to go on, run "
                        "the same command again, with a higher `budget_usd=` if it asks for one."
                    )
                self.waits += 1
                self._changed.wait()
