//! A hub in memory, on which the placement `shop` is available on `east` and `west`.

use futures::executor::block_on;
use serde_json::{Value, json};
use workgen_api::{Kind, keys};
use workgen_core::{Key, Policy};
use workgen_inspect::explain::placement::{self, PlacementReport};
use workgen_inspect::object::{Location, Object};
use workgen_inspect::secrets::Secrets;
use workgen_survey::{Survey, input::Files};
use workgen_testhub::{member::Report, objects::*};

pub const LONG_AGO: &str = "2126-01-01T00:00:00Z";
pub const A_MOMENT_AGO: &str = "2126-01-01T00:59:35Z";
pub const NOW: &str = "2126-01-01T01:00:00Z";

#[derive(Clone)]
pub struct Hub(pub Vec<Value>);

pub fn stated(type_: &str, status: &str) -> Value {
    condition(type_, status, "Reason", &json!(1))
}

pub fn heard_at(time: &str) -> Value {
    json!({"agentStatus": [{"type": "MemberAgent", "lastReceivedHeartbeat": time}]})
}

impl Hub {
    pub fn settled() -> Self {
        let selected = vec![namespace("app"), config_map("c", "1")];
        let mut hub = Self(revision("", "shop", 0, std::slice::from_ref(&selected)));
        hub.0[0]["spec"]["selectedResources"][0]["metadata"]["labels"] =
            json!({"kubernetes.io/metadata.name": "app"});
        let live = hub.0[0]["spec"]["selectedResources"]
            .as_array()
            .unwrap()
            .iter();
        let live: Value = live
            .map(|manifest| json!({"manifest": manifest, "created": LONG_AGO}))
            .collect();
        let selectors = json!([{"group": "", "version": "v1", "kind": "Namespace", "name": "app"}]);
        let placement = hub.add(
            Kind::ClusterResourcePlacement,
            "shop",
            json!({"resourceSelectors": selectors}),
        );
        set_condition(
            placement,
            stated("ClusterResourcePlacementScheduled", "True"),
        );
        for cluster in ["east", "west"] {
            hub.0.extend([
                member_cluster(cluster, json!({})),
                binding("", &format!("shop-{cluster}"), "shop", cluster),
            ]);
            hub.member(cluster)["status"] = heard_at(NOW);
            set_condition(hub.binding(cluster), stated("RolloutStarted", "True"));
        }
        hub.0
            .iter_mut()
            .for_each(|object| object["metadata"]["creationTimestamp"] = LONG_AGO.into());
        let own = |kind, name| json!({"apiVersion": "fleet-workgen/v1", "kind": kind, "metadata": {"name": name, "creationTimestamp": NOW}});
        hub.0
            .extend([own("Selection", "shop"), own("Dump", "dump")]);
        hub.first("Selection")["objects"] = live;
        hub.write_works();
        hub
    }

    fn write_works(&mut self) {
        let survey = self.survey();
        for key in survey.binding_keys() {
            let assessment = block_on(survey.assess(&key)).unwrap();
            for write in assessment
                .plan()
                .unwrap()
                .creations(assessment.binding.as_ref().unwrap())
            {
                let body = write.body(None).unwrap();
                let mut work: Value = serde_json::from_slice(&body).unwrap();
                work["metadata"]["generation"] = 1.into();
                work["status"] = Report::Available.status(&work);
                self.0.push(work);
            }
        }
    }

    fn survey(&self) -> Survey {
        let mut files = Files::default();
        for value in self.0.iter().cloned() {
            files
                .add(
                    Object {
                        value,
                        at: Location::on_the_hub(),
                    },
                    |warning| panic!("{warning}"),
                )
                .unwrap();
        }
        let files = files.finish().unwrap();
        Survey::of_dump(files.dump, files.facts, Policy::default())
    }

    pub fn explain(&self) -> PlacementReport {
        let survey = self.survey();
        let key = Key::new("", "shop");
        let bindings = &survey.placements()[&key];
        placement::report(
            &block_on(survey.placement_facts(&key, bindings, Secrets { shown: false })).unwrap(),
        )
    }

    pub fn add(&mut self, kind: Kind, name: &str, spec: Value) -> &mut Value {
        let mut added = object(kind, "", name, spec);
        added["metadata"]["generation"] = 1.into();
        self.0.push(added);
        self.0.last_mut().unwrap()
    }

    fn find(&mut self, is_it: impl Fn(&Value) -> bool) -> &mut Value {
        self.0.iter_mut().find(|object| is_it(object)).unwrap()
    }

    pub fn first(&mut self, kind: &str) -> &mut Value {
        self.find(|object| object["kind"] == kind)
    }

    pub fn placement(&mut self) -> &mut Value {
        self.first("ClusterResourcePlacement")
    }

    pub fn member(&mut self, cluster: &str) -> &mut Value {
        self.find(|object| object["metadata"]["name"] == cluster)
    }

    pub fn binding(&mut self, cluster: &str) -> &mut Value {
        self.find(|object| object["spec"]["targetCluster"] == cluster)
    }

    pub fn work(&mut self, cluster: &str) -> &mut Value {
        self.find(|object| object["metadata"]["namespace"] == *keys::member_namespace(cluster))
    }

    pub fn remove_binding(&mut self, cluster: &str) {
        self.0
            .retain(|object| object["spec"]["targetCluster"] != cluster);
    }

    pub fn report(&mut self, cluster: &str, report: Report) {
        let work = self.work(cluster);
        work["status"] = report.status(work);
    }

    /// The member fails on the ConfigMap alone.
    pub fn fail(&mut self, cluster: &str, reason: &str, message: &str) {
        let status = &mut self.work(cluster)["status"];
        let mut failure = condition("Applied", "False", reason, &json!(1));
        failure["message"] = message.into();
        status["conditions"] = json!([failure]);
        status["manifestConditions"][1]["conditions"] = json!([failure]);
    }

    pub fn edit_config_map(&mut self, time: &str) {
        let live = &mut self.first("Selection")["objects"][1];
        live["manifest"]["data"]["k"] = "2".into();
        live["changed"] = time.into();
    }

    /// KubeFleet has made a revision of the same objects, and holds it back from both clusters.
    pub fn hold_back_a_revision(&mut self) {
        let selected = self.0[0]["spec"]["selectedResources"]
            .as_array()
            .unwrap()
            .clone();
        self.0.extend(revision("", "shop", 1, &[selected]));
        for cluster in ["east", "west"] {
            set_condition(self.binding(cluster), stated("RolloutStarted", "False"));
        }
    }

    pub fn add_override(&mut self, placement: Value, path: &str) {
        let mut added = config_map_override(
            "zeal-0",
            "c",
            json!([{"op": "replace", "path": path, "value": "9"}]),
        );
        added["metadata"]["creationTimestamp"] = A_MOMENT_AGO.into();
        added["spec"]["overrideSpec"]["placement"] = placement;
        self.0.push(added);
    }

    pub fn make_external(&mut self) {
        self.placement()["spec"]["strategy"] = json!({"type": "External"});
    }

    pub fn make_v0_3_1(&mut self) {
        self.first("Dump")["envelopeMode"] = json!({"mode": "wrapper", "source": "schema"});
    }

    /// A run of revision 0 at its stage `canary`, with this condition besides Initialized.
    pub fn add_run(&mut self, type_: &str, status: &str) -> &mut Value {
        self.make_external();
        let spec =
            json!({"placementName": "shop", "stagedRolloutStrategyName": "steps", "state": "Run"});
        let run = self.add(Kind::ClusterStagedUpdateRun, "run", spec);
        run["status"] =
            json!({"resourceSnapshotIndexUsed": "0", "stagesStatus": [{"stageName": "canary"}]});
        set_condition(run, stated("Initialized", "True"));
        set_condition(run, stated(type_, status));
        run
    }

    pub fn await_approval(&mut self, given: Option<Value>) {
        let task = json!({"approvalRequestName": "ask", "conditions": [stated("ApprovalRequestCreated", "True")]});
        self.add_run("Progressing", "False")["status"]["stagesStatus"][0]["afterStageTaskStatus"] =
            json!([task]);
        let request = self.add(Kind::ClusterApprovalRequest, "ask", json!({}));
        given
            .into_iter()
            .for_each(|given| set_condition(request, given));
    }
}
