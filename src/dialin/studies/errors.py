"""What a study raises besides `InputError`."""

from dialin.errors import DialinError, InputError


class NotFoundError(InputError):
    """There is no such store, study or ticket."""


class GoneError(NotFoundError):
    """The study was there when it was opened. Another may have its name now."""


class ConflictError(InputError):
    """The call contradicts what the store already holds."""


class StoreError(DialinError):
    """The database could not be read or written. The same call may be tried again."""


class LearnerError(StoreError):
    """The study's learner cannot be built. Its record can still be read, exported and mended."""
