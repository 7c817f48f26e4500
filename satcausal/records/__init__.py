"""What a method found, and what the table says of it, as plain data that storage and reports read."""
