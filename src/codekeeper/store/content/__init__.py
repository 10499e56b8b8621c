"""What users keep. Every query is bounded by the owner of its Reader, or by a record that such a query gave."""
