import gc

import tailrace
from tailrace_engine.core.fold import Fold
from tests.support.apps import app, end, form, inside, iteration, node, start
from tests.support.server import eventually


def test_a_run_that_has_paused_or_ended_is_freed_without_a_collection(tmp_path):
    """Collections go by the number of objects, so a few hundred large runs would pile up between two."""
    inner = inside("each", node("pick", "variable-aggregator", variables=[["each", "item"]]))
    nodes = start(given="json_object"), iteration("each", "start.given.items", "pick.output"), *inner, form(), end()
    (tmp_path / "app.yml").write_bytes(app(*nodes, edges="start>each each>form form:yes>end"))
    gc.collect()
    earlier = [one for one in gc.get_objects() if type(one) is Fold]
    gc.disable()
    try:
        with tailrace.load(tmp_path / "app.yml") as workflow:
            run = workflow.start({"given": {"items": [1, 2]}})
            workflow.submit(run.result().forms[0], "yes")
            assert run.result().status == "succeeded"
            eventually(lambda: sum(type(one) is Fold for one in gc.get_objects()) == len(earlier), 5)
    finally:
        gc.enable()
