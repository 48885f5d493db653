//! Pods in one cluster that serve a hub in another, by the commands of the docs.

use workgen_testhub::hub_agent::HubAgent;

use crate::{release::*, support::*};

#[test]
fn the_recipe_for_a_remote_hub_works() {
    let [hub, home] = [(); 2].map(|()| hub_of(Versions::Newest));
    let mut agent = HubAgent::start(&hub, binary()).unwrap();
    let case = served_by(&mut agent, &hub, Scope::Cluster);

    // The hub's own certificate is for 127.0.0.1, so it serves as the user's.
    let folder = hub.folder().display();
    let port = free_port().unwrap();
    let filled_in = |command: &String| {
        let command = command.replace("pause.example.com", &format!("127.0.0.1:{port}"));
        command
            .replace("=ca.crt", "=tls.crt")
            .replace("=tls.", &format!("={folder}/tls."))
    };
    let recipe = documented_in("docs/adopting.md", "A remote hub");
    let (on_hub, at_home): (Vec<_>, Vec<_>) = recipe
        .iter()
        .map(filled_in)
        .partition(|line| line.contains("-context hub"));
    for command in on_hub {
        shell(&hub, &command).expect(0);
    }
    wait_for_answers(&agent, &case, DENIED);
    hub.get(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/fleet-workgen-displaced",
    )
    .unwrap();

    let kubeconfig = hub
        .kubeconfig_with_token(&hub.token_of(NAMESPACE, "fleet-workgen").unwrap())
        .unwrap();
    for command in at_home {
        let listening = format!("--set fence.pause.host=127.0.0.1,fence.pause.port={port} --set ");
        let command = command
            .replace("hub.kubeconfig", kubeconfig.to_str().unwrap())
            .replacen("--set ", &listening, 1);
        shell(&home, &command).expect(0);
    }
    let _pod = start_pod(&home);
    wait_for_answers(&agent, &case, PAUSED);
    case.roll_out(1, &parts(&["c"]));
    case.expect(IN_PROGRESS);
    assert_eq!(case.values(), ["c"]);
    assert!(home.find(WEBHOOK).unwrap().is_none());
}
