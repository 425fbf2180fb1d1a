"""From log files to tables of calls and verdicts in DuckDB."""
