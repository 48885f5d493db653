//! Proxies and credentials, as real kubeconfigs have them.

use std::{fs, path::PathBuf, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use workgen_testhub::network::Server;

use crate::support::*;

/// An admin's kubeconfig, with changes to its cluster and its user.
fn kubeconfig(hub: &Hub, change: impl FnOnce(&mut Value, &mut Value)) -> PathBuf {
    let path = hub.kubeconfig(User::Admin).unwrap();
    let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let mut user = config["users"][0]["user"].take();
    change(&mut config["clusters"][0]["cluster"], &mut user);
    config["users"][0]["user"] = user;
    fs::write(&path, config.to_string()).unwrap();
    path
}

/// Reads little from the hub, and ends with this message if it could.
const REACHED: &str = "no placement absent";

fn explain(kubeconfig: &PathBuf, environment: &[(&str, &str)]) -> String {
    let mut command = Command::new(binary());
    command
        .args(["explain", "absent"])
        .env_clear()
        .env("KUBECONFIG", kubeconfig)
        .envs(environment.iter().copied());
    let ran = output_of(&mut command, b"").expect(2);
    ran.stdout + &ran.stderr
}

fn plugin(script: &str) -> Value {
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]}})
}

#[test]
fn proxies_are_chosen_as_kubectl_chooses_them() {
    let proxy = Server::http_proxy().unwrap();
    let (address, url) = (
        format!("127.0.0.1:{}", proxy.port),
        format!("http://127.0.0.1:{}", proxy.port),
    );
    // The server listens on 127.0.0.1. Linux reaches that as 0.0.0.0 too, which is not exempt as loopback is.
    let named = kubeconfig(shared(), |cluster, _| {
        cluster["server"] = cluster["server"]
            .as_str()
            .unwrap()
            .replace("127.0.0.1", "0.0.0.0")
            .into();
        cluster["tls-server-name"] = "127.0.0.1".into();
    });
    let loopback = kubeconfig(shared(), |_, _| ());
    let own_proxy = kubeconfig(shared(), |cluster, _| {
        cluster["proxy-url"] = url.clone().into()
    });
    for (config, environment, is_proxied) in [
        (&named, &[("HTTPS_PROXY", &*url)][..], true),
        (
            &named,
            &[
                ("https_proxy", &address),
                ("NO_PROXY", ".example.com, 10.0.0.0/8"),
            ],
            true,
        ),
        (
            &named,
            &[("HTTPS_PROXY", &url), ("no_proxy", "example.com,0.0.0.0")],
            false,
        ),
        (&named, &[("HTTPS_PROXY", &url), ("NO_PROXY", "*")], false),
        (&loopback, &[("HTTPS_PROXY", &url)], false),
        (&own_proxy, &[("NO_PROXY", "127.0.0.1")], true),
    ] {
        assert_has(&explain(config, environment), &[REACHED]);
        assert_eq!(
            !proxy.take_requests().is_empty(),
            is_proxied,
            "{environment:?}"
        );
    }
    assert_has(
        &explain(
            &named,
            &[("HTTPS_PROXY", &url), ("NO_PROXY", "example.com,")],
        ),
        &["remove any comma"],
    );
    let refused = explain(
        &named,
        &[("HTTPS_PROXY", &format!("ftp://user:hunter2@{address}"))],
    );
    assert!(
        refused.contains("scheme") && !refused.contains("hunter2"),
        "{refused}"
    );
}

#[test]
fn a_missing_file_counts_for_nothing_and_an_empty_field_is_named() {
    let config = kubeconfig(shared(), |_, _| ());
    assert_has(
        &explain(&format!("/absent/config:{}:", config.display()).into(), &[]),
        &[REACHED],
    );
    for field in ["client-certificate", "client-key-data", "tokenFile"] {
        let config = kubeconfig(shared(), |_, user| user[field] = "".into());
        assert_has(&explain(&config, &[]), &[&format!("{field} is empty")]);
    }
}

#[test]
fn a_kubeconfig_that_fails_never_gives_way_to_the_pods_own_cluster() {
    let in_a_pod = [
        ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
        ("KUBERNETES_SERVICE_PORT", "1"),
    ];
    let no_scheme = kubeconfig(shared(), |cluster, _| {
        cluster["server"] = "127.0.0.1:6443".into()
    });
    assert_has(&explain(&no_scheme, &in_a_pod), &["needs a scheme"]);
    assert_has(
        &explain(&"/absent/config".into(), &in_a_pod),
        &["KUBECONFIG names no file"],
    );
}

#[test]
fn a_certificate_that_only_kubectl_takes_gets_its_remedy() {
    let made = rcgen::generate_simple_self_signed(["user".into()]).unwrap();
    let (key, certificate) = (made.signing_key.serialize_pem(), made.cert.pem());
    let wrapped = |text: &str| {
        let mut encoded = BASE64_STANDARD.encode(text);
        encoded.insert(76, '\n');
        encoded
    };
    let as_user = |certificate: String| {
        let user = json!({"client-certificate-data": certificate, "client-key-data": BASE64_STANDARD.encode(&key)});
        explain(&kubeconfig(shared(), |_, given| *given = user), &[])
    };
    assert_has(&as_user(wrapped(&certificate)), &["base64 -w0"]);
    let authority = kubeconfig(shared(), |cluster, _| {
        cluster["certificate-authority-data"] = wrapped(&certificate).into()
    });
    assert_has(&explain(&authority, &[]), &["base64 -w0"]);

    // The version is the first field of what is signed, and counts from 0.
    let mut der = made.cert.der().to_vec();
    let version = der
        .windows(5)
        .position(|field| field == [0xa0, 3, 2, 1, 2])
        .unwrap()
        + 4;
    der[version] = 0;
    let pem = format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        BASE64_STANDARD.encode(der)
    );
    assert_has(
        &as_user(BASE64_STANDARD.encode(pem)),
        &["version 1", "extendedKeyUsage"],
    );
}

#[test]
fn a_token_file_may_end_in_a_newline() {
    let file = shared().folder().join("token");
    let config = kubeconfig(shared(), |_, user| {
        fs::write(&file, format!("{}\r\n", user["token"].as_str().unwrap())).unwrap();
        *user = json!({"tokenFile": file});
    });
    assert_has(&explain(&config, &[]), &[REACHED]);
}

#[test]
fn an_expired_oidc_token_is_refreshed() {
    let issuer = Server::oidc_issuer(
        shared().folder(),
        &shared().add_admin_account("default", "oidc").unwrap(),
    )
    .unwrap();
    let config = kubeconfig(shared(), |_, user| {
        *user = json!({"auth-provider": {"name": "oidc", "config": {
            "idp-issuer-url": format!("https://127.0.0.1:{}", issuer.port), "client-id": "id", "client-secret": "secret",
            // Its payload is {"exp":1}.
            "id-token": "e30.eyJleHAiOjF9.e30", "refresh-token": "again",
        }}});
    });
    assert_has(
        &explain(
            &config,
            &[(
                "SSL_CERT_FILE",
                shared().folder().join("tls.crt").to_str().unwrap(),
            )],
        ),
        &[REACHED],
    );
    assert_has(&issuer.take_requests().concat(), &["refresh_token=again"]);
}

#[test]
fn a_plugin_that_fails_is_named_and_never_quoted() {
    let mut missing = plugin("");
    (missing["exec"]["command"], missing["exec"]["installHint"]) =
        ("/absent/login".into(), "Install\nlogin.".into());
    for (given, parts) in [
        (missing, &["/absent/login", "Install login."][..]),
        (
            plugin("echo hunter$((1+1)); echo hunter$((1+1)) >&2; exit 3"),
            &["/bin/sh", "failed (exit status: 3)"],
        ),
        (
            plugin("echo '{\"status\": \"hunter2'"),
            &["printed no ExecCredential"],
        ),
    ] {
        let printed = explain(&kubeconfig(shared(), |_, user| *user = given), &[]);
        assert_has(&printed, parts);
        assert!(!printed.contains("hunter"), "{printed}");
    }
}

#[test]
fn a_lasting_401_renews_the_credentials() {
    let hub = empty_hub();
    let file = hub.folder().join("rotated");
    let script = format!(
        r#"read token < {}; echo "{{\"status\": {{\"token\": \"$token\"}}}}""#,
        file.display()
    );
    let rotate = |account: &str| {
        fs::write(
            &file,
            hub.add_admin_account("default", account).unwrap() + "\n",
        )
        .unwrap()
    };
    rotate("first");
    let generators = [plugin(&script), json!({"tokenFile": file})].map(|given| {
        Generator::start(
            &hub,
            &kubeconfig(&hub, |_, user| *user = given),
            &["--shadow"],
        )
    });
    rotate("second");
    hub.delete("/api/v1/namespaces/default/serviceaccounts/first")
        .unwrap();
    // The server forgets the tokens that it has accepted, and every watch must be opened again.
    hub.restart_api_server().unwrap();
    hub.wait_for_kinds().unwrap();
    hub.add_cluster("late", json!({})).unwrap();
    for generator in generators {
        eventually(
            || generator.metric("workgen_cache_objects{kind=\"MemberCluster\""),
            1.0,
        );
        assert_has(&generator.metrics(), &["code=\"401\""]);
    }
}
