"""The clauses of the site file's contract."""
