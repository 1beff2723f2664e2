"""The steps from a model's answers to a timeline: times, one order, phrases, and the views of them."""
