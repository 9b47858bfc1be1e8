"""deploy/kubernetes, judged by a real API server. There is no kubelet, so no pod ever runs."""

import base64
import json
import shutil

import pytest

from harness import ROOT, Process, free_port, need_tool, run, tools, wait_for

pytestmark = pytest.mark.extra
MANIFESTS = ROOT / "deploy/kubernetes"


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """kubectl(*arguments, **options), on a new cluster that has been given the manifests."""
    folder = tmp_path_factory.mktemp("cluster")
    programs = tools.conda("kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16")
    programs /= "bin"
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, key = free_port(), folder / "key.pem"
    run([need_tool("openssl"), "genrsa", "-out", key, "2048"])
    (folder / "users.csv").write_text("test-token,tester,1,system:masters\n")
    (folder / "kubeconfig").touch()
    etcd = [
        *(programs / "etcd", f"--data-dir={folder}/etcd", f"--initial-cluster=default={peer}"),
        *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
        *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
    ]
    server = [
        *(programs / "kube-apiserver", f"--etcd-servers={store}", f"--cert-dir={folder}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        *("--service-account-issuer=https://127.0.0.1", f"--token-auth-file={folder}/users.csv"),
    ]
    client = [
        *(programs / "kubectl", f"--server=https://127.0.0.1:{port}", "--token=test-token"),
        *(f"--kubeconfig={folder}/kubeconfig", f"--cache-dir={folder}/cache"),
        *(f"--certificate-authority={folder}/apiserver.crt", "--namespace=smolder"),
        "--warnings-as-errors",
    ]

    def call(*arguments, **options):
        return run([*client, *arguments], **options)

    with Process(etcd), Process(server) as api:

        def ready():
            assert api.poll() is None, api.output()
            return call("get", "--raw=/readyz", status=None).returncode == 0

        wait_for(ready, "the API server", timeout=300, interval=1)
        call("apply", "--validate=strict", "-k", MANIFESTS)
        yield call


def get(kubectl, kind):
    return json.loads(kubectl("get", kind, "smolder", "-o", "json").stdout)


def test_the_daemon_sets_pod_is_admitted_and_finds_its_files(kubectl):
    template = get(kubectl, "daemonset")["spec"]["template"]
    template["metadata"]["name"] = "smolder"
    kubectl("create", "serviceaccount", "default")  # a controller's job
    kubectl("create", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "Pod", **template}))

    volumes = {volume["name"]: volume for volume in get(kubectl, "pod")["spec"]["volumes"]}
    kubectl("get", "configmap", volumes["config"]["configMap"]["name"])
    for source in volumes["secrets"]["projected"]["sources"]:
        kubectl("get", "secret", source["secret"]["name"])


def test_a_misspelt_field_would_be_refused(kubectl, tmp_path):
    path = shutil.copytree(MANIFESTS, tmp_path / "copy") / "daemonset.yaml"
    path.write_text(path.read_text().replace("hostPID", "hostPid"))

    assert "hostPid" in kubectl("apply", "--validate=strict", "-k", path.parent, status=1).stderr


def test_the_token_is_set_as_documented_and_outlives_an_upgrade(kubectl):
    patch = 'stringData: {token: "0123"}'
    kubectl("patch", "secret", "smolder", "--patch-file", "/dev/stdin", input=patch)
    kubectl("apply", "-k", MANIFESTS)

    assert base64.b64decode(get(kubectl, "secret")["data"]["token"]) == b"0123"
