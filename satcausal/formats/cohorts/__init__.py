"""Reads cohorts of events: 0/1 tables, mutations and copy numbers. The entry point is `loading`."""
