"""Idempotency keys, which make a request safe to repeat when its reply was lost."""

import hashlib
import json

from dialin.errors import refusal
from dialin.studies.encoding import encode
from dialin.studies.errors import ConflictError

MAX_KEY = 200


def stored_key(purpose: str, key: object) -> str:
    if not (isinstance(key, str) and 1 <= len(key) <= MAX_KEY):
        raise refusal("key", key, f"text of 1 to {MAX_KEY} characters")
    return fingerprint([purpose, key])


def fingerprint(data: object) -> str:
    text = json.dumps(json.loads(encode(data)), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def reused(key: str) -> ConflictError:
    return ConflictError(f"the key {key!r} was already used for another request")
