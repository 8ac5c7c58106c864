"""A model apart from its patients: it predicts, explains itself, and can be saved and handed on."""

from survcore.calculator.calculator import Calculator, Outlook
from survcore.calculator.card import Card, Score

__all__ = ["Calculator", "Card", "Outlook", "Score"]
