"""What the SDK raises."""


class OstendError(Exception):
    """`reason` is a stable name for the cause, such as NOT_AUDIO. The message is for people."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason, self.message = reason, message

    def __str__(self) -> str:
        return self.message


class InputError(OstendError):
    """What was given cannot be used, or is past a limit. Other input may still work."""


class NotFoundError(OstendError):
    """There is no such lexicon, word or model."""


class ServerError(OstendError):
    """The server cannot be reached, has failed, or is too busy. The same call may work later."""
