"""`etre html`: one site of a results folder and the manual, built by Sphinx."""
