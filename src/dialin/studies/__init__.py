"""Learners that outlive their process, kept in SQLite or PostgreSQL."""

from dialin.studies.errors import ConflictError, LearnerError, NotFoundError, StoreError
from dialin.studies.imported import Imported
from dialin.studies.listing import Listing, list_studies, study_names
from dialin.studies.storage.driver import store_label
from dialin.studies.study import Study
from dialin.studies.tickets import Counts, Ticket
from dialin.studies.upkeep import backup, delete_study, restore

__all__ = [
    "ConflictError",
    "Counts",
    "Imported",
    "LearnerError",
    "Listing",
    "NotFoundError",
    "StoreError",
    "Study",
    "Ticket",
    "backup",
    "delete_study",
    "list_studies",
    "restore",
    "store_label",
    "study_names",
]
