"""Judged or taught pairs and a recipe in, a trained cross-encoder out.

Reading a recipe imports neither MLflow nor torch.
"""

from esci_mlops.training.recipe import Hyperparameters, Recipe, TrainingChoices
from esci_mlops.training.recipe_files import load_recipe

__all__ = ["Hyperparameters", "Recipe", "TrainingChoices", "load_recipe"]
