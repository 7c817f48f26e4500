"""A method's findings as plain data, which storage and reports read."""
