import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.training import load_recipe
from tests.support.training import write_recipe


def test_paper_has_the_studys_settings():
    recipe = load_recipe("paper")
    assert recipe.hyperparameters.model_dump() == {
        "learning_rate": 2e-5,
        "epochs": 2,
        "batch_size": 32,
        "weight_decay": 0.01,
        "warmup": 0.06,
        "max_grad_norm": 1,
        "rank_weight": 0,
        "group_size": 1,
    }
    assert (recipe.name, recipe.base) == ("modernbert", "answerdotai/ModernBERT-large")
    assert (*recipe.data.data, recipe.esci_pairs, recipe.max_length) == ("esci", 50_000, 256)


@pytest.mark.parametrize("name", ["default", "cpu", "paper"])
def test_an_option_fixes_what_the_recipe_would_search(name):
    assert "learning_rate" in load_recipe(name).search
    recipe = load_recipe(name, {"learning_rate": 1e-3, "base": "other", "trials": 2})
    assert recipe.hyperparameters.learning_rate == 1e-3
    assert "learning_rate" not in recipe.search
    assert recipe.revision is None


def test_a_teacher_brings_its_own_settings_and_an_option_still_wins():
    alone, taught = load_recipe("cpu"), load_recipe("cpu", {"teacher": "jev", "epochs": 5})
    assert (alone.hyperparameters.learning_rate, alone.patience) == (3e-5, 3)
    assert taught.patience is None
    assert taught.hyperparameters == alone.hyperparameters.model_copy(
        update={"learning_rate": 1e-4, "epochs": 5}
    )
    assert taught.hyperparameters.learning_rate in taught.search["learning_rate"]
    assert set(alone.search) - set(taught.search) == {"epochs"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trials": 2}, "nothing to search"),
        ({"search": {"learning_rat": [1]}}, "Did you mean 'learning_rate'"),
        ({"search": {"epochs": [1.5]}}, "epochs"),
        ({"search": {"warmup": {"low": 0, "high": 1, "log": True}}}, "must be above 0"),
        ({"hyperparameters": {"learning_rate": -1}}, "learning_rate"),
        ({"teacher": "jev", "with_teacher": [1]}, "write `with_teacher` as"),
    ],
)
def test_a_faulty_recipe_names_its_fault(settings, message):
    with pytest.raises(UserError, match=message):
        load_recipe(write_recipe("base", **settings))


@pytest.mark.parametrize("name", ["a/b", "a@b", "a,b", "a:b"])
def test_a_name_that_no_uri_could_hold_is_refused_before_training(name):
    with pytest.raises(UserError, match="letters, digits"):
        load_recipe("cpu", {"name": name})
