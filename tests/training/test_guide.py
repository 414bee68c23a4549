"""The commands that open docs/training.md, with a tiny base and less of a search."""

from tests.support.app import write_plan
from tests.support.guides import commands_of
from tests.support.training import aliases, provenance, shop

_LESS = {"20": "1", "5": "2"}


def test_each_way_to_train_registers_a_version(app, encoder, service):
    shop("judged.csv", range(20))
    shop("more.csv", range(20, 40))
    plan = write_plan(data="judged.csv", systems={"jev": service.system()})
    for number, command in enumerate(commands_of("training.md")[:5], 1):
        arguments = [(_LESS | {"shop.yaml": plan}).get(word, word) for word in command]
        base = [] if "--base" in command else [f"--base={encoder}"]
        app(*arguments, *base, "--learning-rate=0.01", "--epochs=2")
        if number == 1:
            app("promote", "--name=shop", "--override=It is the first.")
    assert aliases(app, "shop") == {"champion": 1, "challenger": 5}
    assert list(provenance("models:/shop/3").teachers) == ["jev"]
    assert set(provenance("models:/shop/1").seen_queries) < set(
        provenance("models:/shop/5").seen_queries
    )
