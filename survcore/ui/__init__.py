"""Streamlit helpers: state, background jobs, safe text and shared widgets."""
