//! A real control plane on loopback. Its nodes are only records, so pods are placed and never run.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{free_port, shipped};
use crate::processes::Process;
use crate::support::{list, text, wait_for, word};

#[test]
#[ignore = "needs etcd, kubectl, kube-apiserver, kube-controller-manager and kube-scheduler"]
fn the_manifests_apply_and_each_agent_is_placed_on_a_card_of_its_soc() {
    let cluster = Cluster::start();
    cluster.add_node("a-910b", "huawei-Ascend910", "huawei.com/Ascend910");
    cluster.add_node("a-950", "huawei-npu", "huawei.com/npu");
    text(Command::new("cp").arg("-r").arg(shipped("deploy/kubernetes")).arg(cluster.folder.path()));
    let site = cluster.folder.path().join("kubernetes/site");
    for secret in ["token", "tls.crt", "tls.key", "ca.crt"] {
        fs::write(site.join(secret), "0123456789abcdef").unwrap();
    }
    let apply = "apply --validate=strict --warnings-as-errors --kustomize kubernetes/site";
    text(&mut cluster.kubectl(apply));

    for soc in ["910b", "950"] {
        let node = wait_for("the agent to be placed", || {
            let pod = cluster.get(&format!("pod npufuzz-agent-{soc}-0"))?;
            pod["spec"]["nodeName"].as_str().map(String::from)
        });
        assert_eq!(node, format!("a-{soc}"));
    }
    wait_for("the pod that the service selects", || {
        let service = cluster.get("service npufuzz-coordinator")?;
        let labels = service["spec"]["selector"].as_object()?.iter();
        let labels: Vec<_> = labels.map(|(key, value)| format!("{key}={}", word(value))).collect();
        let pods = cluster.get(&format!("pods --selector {}", labels.join(",")))?;
        (pods["items"].as_array()?.len() == 1).then_some(())
    });
    assert_eq!(cluster.mounted_objects(), 5);

    let settings = fs::read_to_string(site.join("kustomization.yaml")).unwrap();
    let with_tls = settings.replace("\n#  ", "\n  ").replace("\n#components", "\ncomponents");
    fs::write(site.join("kustomization.yaml"), with_tls).unwrap();
    text(&mut cluster.kubectl(apply));
    assert_eq!(cluster.mounted_objects(), 8);
    let agent = cluster.get("statefulset npufuzz-agent-950").unwrap()["spec"].to_string();
    assert!(agent.contains("https://npufuzz-coordinator") && !agent.contains("tls.key"), "{agent}");
}

struct Cluster {
    processes: Vec<Process>,
    folder: TempDir,
}

impl Cluster {
    fn start() -> Self {
        let mut cluster = Self { processes: Vec::new(), folder: TempDir::new().unwrap() };
        let [store, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        cluster.run(&format!(
            "etcd --listen-client-urls={store} --advertise-client-urls={store} \
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} \
             --initial-cluster=default={peers}"
        ));
        let port = free_port();
        cluster.write_credentials(port);
        cluster.run(&format!(
            "kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --secure-port={port} \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=. \
             --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=test \
             --service-account-key-file=apiserver.crt --service-account-signing-key-file=apiserver.key \
             --service-cluster-ip-range=10.96.0.0/24 --disable-admission-plugins=TaintNodesByCondition"
        ));
        wait_for("the API server", || {
            cluster.kubectl("get --raw /readyz").output().unwrap().status.success().then_some(())
        });
        let client = "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false";
        let controllers = "deployment,replicaset,statefulset,serviceaccount";
        cluster.run(&format!("kube-controller-manager {client} --controllers={controllers}"));
        cluster.run(&format!("kube-scheduler {client}"));
        cluster
    }

    fn write_credentials(&self, port: u16) {
        let token = format!("{:x}", npufuzz_proto::random_id());
        let server = format!("https://127.0.0.1:{port}");
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": "apiserver.crt"}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "npufuzz"}}],
        });
        self.write("tokens.csv", &format!("{token},test,test,system:masters\n"));
        self.write("kubeconfig", &config.to_string());
    }

    fn add_node(&self, name: &str, accelerator: &str, resource: &str) {
        let room = json!({"cpu": "64", "memory": "256Gi", "pods": "100", resource: "8"});
        let node = json!({
            "apiVersion": "v1", "kind": "Node",
            "metadata": {"name": name, "labels": {"accelerator": accelerator}},
            "status": {"capacity": room, "allocatable": room},
        });
        self.write("node.json", &node.to_string());
        text(&mut self.kubectl("create --filename node.json"));
    }

    /// Counts the secrets, settings and claims that workloads mount, each of which must exist.
    fn mounted_objects(&self) -> usize {
        let workloads = self.get("deployments,statefulsets").unwrap();
        let volumes = (list(&workloads["items"]).iter())
            .flat_map(|item| list(&item["spec"]["template"]["spec"]["volumes"]));
        let kinds = [
            ("secret", "secretName"),
            ("configMap", "name"),
            ("persistentVolumeClaim", "claimName"),
        ];
        volumes
            .flat_map(|volume| kinds.map(|(kind, field)| (kind, volume[kind][field].as_str())))
            .filter_map(|(kind, name)| Some(format!("{kind} {}", name?)))
            .inspect(|object| assert!(self.get(object).is_some(), "there is no {object}"))
            .count()
    }

    fn get(&self, what: &str) -> Option<Value> {
        let output = self.kubectl(&format!("get {what} --output json")).output().unwrap();
        serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success())
    }

    fn kubectl(&self, line: &str) -> Command {
        self.command(&format!("kubectl --kubeconfig=kubeconfig --cache-dir=cache {line}"))
    }

    fn run(&mut self, line: &str) {
        self.processes.push(Process::start(&mut self.command(line)));
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder);
        command
    }

    fn write(&self, name: &str, contents: &str) {
        fs::write(self.folder.path().join(name), contents).unwrap();
    }
}
