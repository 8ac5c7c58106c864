"""A model apart from its patients: it predicts, explains itself, and can be saved and handed on."""

from survcore.calculator.calculator import Calculator, Card, Outlook, Score

__all__ = ["Calculator", "Card", "Outlook", "Score"]
