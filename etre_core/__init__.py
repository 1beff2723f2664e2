"""Event temporal relation extraction: the library under the notebooks.

The public surface is what each module lists in `__all__`; `docs/library.md` names it all.
"""
