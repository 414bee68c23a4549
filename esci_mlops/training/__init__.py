"""Judged pairs and a recipe in, a trained cross-encoder out.

Reading a recipe imports neither MLflow nor torch; `launch` does.
"""

from esci_mlops.training.recipe import Hyperparameters, Recipe, load_recipe

__all__ = ["Hyperparameters", "Recipe", "load_recipe"]
