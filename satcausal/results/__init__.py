"""What a method returns, and the questions that can be put to it."""
