"""Cohorts of events: 0/1 tables, mutations and copy numbers. `loading` is the one door."""
