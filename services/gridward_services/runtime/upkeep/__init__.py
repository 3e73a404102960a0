"""Backup, restore and clean-up."""
