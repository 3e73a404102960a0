"""Readers of recordings: table exports, COMTRADE and captures."""
