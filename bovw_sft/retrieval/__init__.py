"""Bag-of-visual-words retrieval: vocabulary, descriptor sets, inverted file and ranking."""
