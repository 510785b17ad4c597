"""What evaluate and tune share: a split with the lists made from it, and judging and reporting those."""
