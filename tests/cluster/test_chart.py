import pytest

from tailrace_settings import Settings
from tests.support.kubernetes import REQUIRED, api_server, objections, of_kind, pods, render

GATEWAY, ENGINE, AGENTS, TOOLS, SANDBOX = [
    "gateway",
    "graph-engine",
    "agent-strategy",
    "tool-execution",
    "sandbox-runtime",
]
PEERS = [{"namespaceSelector": {"matchLabels": {"team": "ours"}}}]
EVERYTHING = {
    "image": {"tag": "next", "pullSecrets": [{"name": "pull"}]},
    "bucket": REQUIRED["bucket"]
    | {"endpoint": "http://s3:9000", "region": "r", "existingSecret": "s3", "serviceAccountAnnotations": {"a": "b"}},
    "models": {"existingSecret": "models"},
    "config": '[limits]\nsteps = 5 # "{{ text }}"\n',
    "publicGrpc": True,
    "engineRuns": 2_000_000,
    "gatewayService": {"type": "LoadBalancer", "annotations": {"a": "b"}},
    "sandbox": {"packages": ["pandas>=2"], "storageClassName": "fast"},
    "defaults": {
        "env": [{"name": "TZ", "value": "UTC"}],
        "volumes": [{"name": "more", "configMap": {"name": "more"}}],
        "volumeMounts": [{"name": "more", "mountPath": "/more"}],
        "podAnnotations": {"a": "b"},
        "nodeSelector": {"pool": "ours"},
        "tolerations": [{"operator": "Exists"}],
    },
    "services": {
        GATEWAY: {"replicas": 3, "autoscaling": {"enabled": False}},
        SANDBOX: {"tlsSecret": "own", "seccompProfile": {"type": "Localhost", "localhostProfile": "sandbox.json"}},
    },
    "networkPolicy": {"clients": PEERS, "scrapers": PEERS, "egress": {"apps": [{"to": PEERS}]}},
}
LEAST = {"tls": {"plaintext": True}, "networkPolicy": {"enabled": False}}


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kubernetes")) as client:
        yield client


def as_pod(spec):
    """Pod Security is enforced on pods alone, and no controller is there to make them."""
    declared = {volume["name"] for volume in spec["volumes"]}
    claims = [] if "data" in declared else [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    spec = spec | {"volumes": spec["volumes"] + claims}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec}


@pytest.mark.parametrize("values", [{}, EVERYTHING, LEAST], ids=["defaults", "everything", "least"])
def test_a_strict_dry_run_has_no_objection(kubernetes, values):
    objects = render(**values)
    assert len(pods(objects)) == 6
    for found in [*objects, *map(as_pod, pods(objects).values())]:
        assert objections(kubernetes, found) == [], found


def test_the_dry_run_is_strict_and_restricted(kubernetes):
    spec = pods(render())[SANDBOX]
    assert "unknown field" in objections(kubernetes, as_pod(spec | {"misspelt": 1}))[-1]
    assert "is forbidden: violates PodSecurity" in objections(kubernetes, as_pod(spec | {"securityContext": {}}))[-1]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"publicUrl": ""}, "publicUrl"),
        ({"bucket": {"url": "files"}}, "bucket"),
        ({"services": {"engin": {}}}, "engin"),
    ],
)
def test_bad_values_are_named(values, named):
    with pytest.raises(ValueError, match=named):
        render(**values)


def test_a_service_has_its_own_values_over_the_defaults():
    objects = render(**EVERYTHING)
    assert of_kind(objects, "HorizontalPodAutoscaler").keys() == {ENGINE, AGENTS, TOOLS, SANDBOX}
    replicas = {name: found["spec"].get("replicas") for name, found in of_kind(objects, "Deployment").items()}
    assert replicas == {GATEWAY: 3, ENGINE: None, AGENTS: None, TOOLS: None}
    assert {"name": "TAILRACE_ENGINE_RUNS", "value": "2000000"} in pods(objects)[ENGINE]["containers"][0]["env"]
    assert of_kind(objects, "ConfigMap")["config"]["data"]["tailrace.toml"] == EVERYTHING["config"]


def test_every_variable_is_a_setting():
    def is_setting(name):
        section, _, field = name.removeprefix("TAILRACE_").lower().partition("__")
        known = Settings.model_fields.get(section)
        return known and (not field or field in known.annotation.model_fields)

    specs = [spec for values in (EVERYTHING, LEAST) for spec in pods(render(**values)).values()]
    names = {variable["name"] for spec in specs for variable in spec["containers"][0]["env"]}
    assert {name for name in names if name.startswith("TAILRACE_") and not is_setting(name)} == {"TAILRACE_CONFIG"}


def test_each_secret_goes_only_where_it_is_needed_and_none_is_made():
    objects, given = render(**EVERYTHING), {}
    for name, spec in pods(objects).items():
        (container,) = spec["containers"]
        keys = [variable["name"] for variable in container["env"] if "valueFrom" in variable]
        for secret in [*keys, *(source["secretRef"]["name"] for source in container.get("envFrom", ()))]:
            given.setdefault(secret, set()).add(name)
        assert spec["enableServiceLinks"] is spec["automountServiceAccountToken"] is False
    assert given == {
        "TAILRACE_SERVICE_TOKEN": {GATEWAY, ENGINE, AGENTS, TOOLS, SANDBOX},
        "TAILRACE_ADMIN_TOKEN": {ENGINE},
        "TAILRACE_NATS_URL": {ENGINE},
        "TAILRACE_ENCRYPTION_KEY": {ENGINE, TOOLS},
        "TAILRACE_DATABASE_URL": {ENGINE, TOOLS, "migrate"},
        "s3": {ENGINE, AGENTS, TOOLS},
        "models": {ENGINE, AGENTS, TOOLS},
    }
    assert not of_kind(objects, "Secret")


def test_the_policies_allow_the_arrows_of_the_architecture():
    policies = {name: found["spec"] for name, found in of_kind(render(), "NetworkPolicy").items()}

    def neighbours(direction, field):
        return {
            (name, peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"])
            for name, policy in policies.items()
            for rule in policy.get(direction, ())
            for peer in rule.get(field, ())
            if "podSelector" in peer
        }

    arrows = {(GATEWAY, ENGINE), (ENGINE, AGENTS), (ENGINE, TOOLS), (AGENTS, TOOLS)}
    arrows |= {(caller, SANDBOX) for caller in (ENGINE, AGENTS, TOOLS)}
    assert neighbours("egress", "to") == {pair[::-1] for pair in neighbours("ingress", "from")} == arrows
    assert [name for name, policy in policies.items() for rule in policy.get("ingress", ()) if not rule["from"]] == [
        GATEWAY
    ]
    assert all("to" in rule for name in (GATEWAY, AGENTS, SANDBOX) for rule in policies[name]["egress"])
