"""A result in sentences, which every other output borrows."""
