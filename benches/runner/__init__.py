"""Runs every system on every workload, checks that they agree, and reports."""
