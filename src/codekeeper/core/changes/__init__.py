"""A change is data: how any write is planned, shown, committed and taken back."""
