"""How a model or a service fails, beyond a plain `UserError`, which ends only the run at hand."""

from esci_mlops.core.errors import UserError


class UnavailableError(UserError):
    """The system cannot answer at all, so its remaining runs are not tried."""


class TransientError(Exception):
    """The same request may succeed if it is sent again.

    Attributes:
        retry_after: Seconds that the service asked us to wait.
        maybe_billed: The service may have done the work, so the budget must allow for it.
    """

    def __init__(self, message: str, retry_after: float = 0, maybe_billed: bool = True) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed


class RateLimitError(TransientError):
    """The service turned the request away because others came too quickly."""


def is_transient(http_status: int) -> bool:
    return http_status in (408, 429) or http_status >= 500
