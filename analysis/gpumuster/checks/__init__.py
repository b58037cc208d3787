"""The checks, and what they share. catalog.py lists them."""
