from etre_core.experiments.tables import Tables as Grids  # noqa: F401
