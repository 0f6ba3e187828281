"""The studies of false_findings.py. Each gives the rows of one replicate."""
