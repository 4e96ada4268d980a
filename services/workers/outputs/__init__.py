"""The files that Pratique makes: documents, charts and spreadsheets."""
