"""From rows to patients."""
