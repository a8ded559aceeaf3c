"""Connections, transactions and tables, on SQLite and PostgreSQL. It knows nothing of learners."""
