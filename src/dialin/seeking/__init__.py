"""Which setting hits the target, just meets the limits, or is best, in a few noisy tries?"""

from dialin.seeking.outcomes import SKIP, TOO_FAR, Try
from dialin.seeking.result import Change, Curve, Result, Verdict
from dialin.seeking.seeker import Seeker, seek

__all__ = ["SKIP", "TOO_FAR", "Change", "Curve", "Result", "Seeker", "Try", "Verdict", "seek"]
