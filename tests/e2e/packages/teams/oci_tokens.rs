//! A scripted OCI registry that behaves as hosted ones do: it has a token service, lists tags in pages,
//! and redirects blobs to another server.

use harness_test_support::{ModelServer, Outcome, Response, Tiny, TlsProxy, sha256};
use serde_json::json;

use super::{authorization, basic, command};
use crate::fixtures::bare_home;
use crate::packages::answer;

const LOGIN: &str = "ci:the-dummy-password";

fn hosted(realm: &'static str) -> ModelServer {
    let wasm = Tiny::default().component();
    let digest = format!("sha256:{}", sha256(&wasm));
    let layer = json!({"mediaType": "application/wasm", "digest": digest, "size": wasm.len()});
    let manifest = json!({"schemaVersion": 2, "config": layer, "layers": [layer]}).to_string();
    ModelServer::reacting(move |request| {
        let (path, sent) = (request.path.as_str(), authorization(request));
        let tags =
            |tags: &[&str]| Response::raw(200, json!({"name": "tiny", "tags": tags}).to_string());
        match path {
            "/first" => Response::raw(307, "").header("location", "/second"),
            "/second" => Response::raw(200, wasm.clone()),
            _ if path.starts_with("/token") && sent == basic(LOGIN) => {
                Response::raw(200, r#"{"token": "issued"}"#)
            }
            _ if path.starts_with("/token") => Response::raw(401, format!("{sent} has expired")),
            _ if sent != "Bearer issued" => Response::raw(401, "")
                .header("www-authenticate", &format!("Bearer realm=\"{realm}\"")),
            _ if path.contains("/blobs/") => {
                Response::raw(307, "").header("location", "https://blobs.example/first")
            }
            _ if path.contains("/manifests/") => Response::raw(200, manifest.clone()),
            _ if path.contains("last=1.0.0") => tags(&["1.1.0"]),
            _ if path.contains("last=") => tags(&[]),
            _ => tags(&["1.0.0"]),
        }
    })
}

#[test]
fn a_password_goes_to_the_token_service_and_no_token_follows_a_redirect() {
    let scratch = bare_home();
    let install = |server: &ModelServer, login: &str| {
        let hosts =
            ["registry.team.example", "auth.team.example", "blobs.example", "other.example"];
        let proxy = TlsProxy::to(server, &hosts);
        let mut install = command(&scratch, "install oci://registry.team.example/tiny --yes");
        install.env("HARNESS_REGISTRY_AUTH", format!("registry.team.example={login}"));
        let outcome = Outcome::of(proxy.apply(&mut install));
        assert!(
            !outcome.stderr.contains("dummy") && !outcome.stderr.contains("Basic"),
            "{outcome:#?}"
        );
        outcome
    };
    let foreign = hosted("https://other.example/token");
    install(&foreign, LOGIN).fails("its token service is at https://other.example");
    assert!(foreign.requests().iter().all(|request| authorization(request).is_empty()));

    let moved = ModelServer::reacting(|request| match request.headers["host"].as_str() {
        "other.example" => Response::raw(401, "")
            .header("www-authenticate", "Bearer realm=\"https://other.example/token\""),
        _ => Response::raw(307, "")
            .header("location", &format!("https://other.example{}", request.path)),
    });
    install(&moved, LOGIN).fails("no credential follows a redirect");
    assert!(moved.requests().iter().all(|request| authorization(request).is_empty()));

    let server = hosted("https://auth.team.example/token");
    install(&server, "ci:an-old-dummy")
        .fails("to the password in HARNESS_REGISTRY_AUTH, which has expired");
    install(&server, LOGIN).says("Installed tiny 1.1.0").ok();
    assert_eq!(answer(&scratch, "version"), "ok");
    let mut redirected = server.requests();
    redirected.retain(|request| request.headers["host"] == "blobs.example");
    assert_eq!(redirected.iter().map(authorization).collect::<Vec<_>>(), ["", ""]);
}
