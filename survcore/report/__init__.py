"""Results in words, figures and tables; and the report, workbook and CSV files made of them."""
