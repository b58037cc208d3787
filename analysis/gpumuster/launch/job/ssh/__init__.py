"""Starts the ranks on hosts that have only ssh: no scheduler, no root and no shared files."""
