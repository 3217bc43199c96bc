import pytest

from tailrace.agents.v1.service_pb2 import Layer
from tailrace.strategies import StrategyError
from tailrace_agents.compositor import Compositor
from tailrace_agents.layers.table import register_layers

IDS = Layer(name="ids", type="execution_context", config_json=b'{"app_id":"a","user":"u","key":"k","workspace":"w"}')
PROMPT = Layer(name="prompt", type="prompt")


def tools(**dependencies):
    return Layer(name="tools", type="core_tools", dependencies=dependencies)


@pytest.mark.parametrize(
    ("layers", "complaint"),
    [
        ([Layer(name="shell", type="runtime")], "No layer of the type runtime"),
        ([PROMPT, PROMPT], "Two layers are named prompt"),
        ([IDS, tools()], "must name these dependencies"),
        ([tools(execution="ids"), IDS], "must be an earlier layer"),
        ([PROMPT, tools(execution="prompt")], "of the class ExecutionContext"),
        ([Layer(name="prompt", type="prompt", config_json=b'{"query": 1}')], "bad config"),
    ],
)
def test_a_bad_composition_is_refused(layers, complaint):
    compositor = Compositor()
    register_layers(compositor, models=None, storage=None, catalog=None)

    with pytest.raises(StrategyError, match=complaint):
        compositor.build(layers)
