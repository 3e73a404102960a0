"""Compiled loops of feature selection and prediction."""
