"""`report`: where the money went."""
