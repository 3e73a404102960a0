"""Cascading failures: chains of outages, emergency control, and mining of the chains."""
