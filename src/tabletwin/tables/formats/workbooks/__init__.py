"""Spreadsheets: Excel and OpenDocument in, .xlsx out."""
