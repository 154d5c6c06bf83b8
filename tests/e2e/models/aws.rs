//! SigV4, checked by botocore. AWS's hosts are played by a stand-in on loopback.

use std::fs::File;
use std::process::Command;

use harness_test_support::{
    Dialect, ModelServer, Outcome, Request, Response, Said, Scratch, TlsProxy, sha256,
};
use serde_json::{Value, json};

use super::assert_unseen;
use crate::fixtures::{checkout, with_workspace};

const MODEL: &str = "bedrock/openai.gpt-oss-120b-1:0";
const ID: &str = "AKIDEXAMPLE";
const SECRET: &str = "not/a+real/secret/access/key";
const TOKEN: &str = "not-a-real-session-token";

struct Aws {
    scratch: Scratch,
    server: ModelServer,
    proxy: TlsProxy,
}

impl Aws {
    fn new() -> Self {
        let server = ModelServer::reacting(|request| {
            let role = json!({"accessKeyId": ID, "secretAccessKey": SECRET, "sessionToken": TOKEN, "expiration": 4_000_000_000_000_u64});
            if request.path.starts_with("/federation/credentials") {
                Response::raw(200, json!({"roleCredentials": role}).to_string())
            } else {
                Dialect::of(request).stream(&Said::text("Done."))
            }
        });
        let hosts =
            ["bedrock-runtime.eu-west-3.amazonaws.com", "portal.sso.eu-west-3.amazonaws.com"];
        Self { scratch: with_workspace(), proxy: TlsProxy::to(&server, &hosts), server }
    }

    fn run(&self, variables: &[(&str, &str)]) -> Outcome {
        let mut command = self.scratch.command(&["run", "Grüß"]);
        command.env("HARNESS_MODEL", MODEL);
        Outcome::of(self.proxy.apply(command.envs(variables.iter().copied())))
    }

    /// Checks the last request, and returns it.
    #[track_caller]
    fn signed(&self, token: Option<&str>) -> Request {
        let request = self.server.last_request();
        assert_eq!(request.headers.get("x-amz-security-token").map(String::as_str), token);
        let signed =
            ["anthropic-version", "content-type", "host", "x-amz-date", "x-amz-security-token"];
        let headers: Value = signed
            .into_iter()
            .filter_map(|it| Some((it, request.headers.get(it)?.as_str())))
            .collect();
        let url = format!("https://{}{}", request.headers["host"], request.path);
        let given = json!({"url": url, "headers": headers, "body": request.text(), "credentials": [ID, SECRET], "region": "eu-west-3"});
        let input = File::open(self.scratch.write("../request.json", given.to_string())).unwrap();
        let script = checkout().join("tests/e2e/models/sign.py");
        let expected = Outcome::of(Command::new("/usr/bin/python3").arg(script).stdin(input)).ok();
        assert_eq!(request.headers["authorization"], expected.trim());
        request
    }
}

#[test]
fn botocore_agrees_also_with_a_model_id_that_ends_in_colon_zero() {
    let aws = Aws::new();
    let variables = [
        ("AWS_REGION", "eu-west-3"),
        ("AWS_ACCESS_KEY_ID", ID),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
        ("AWS_SESSION_TOKEN", TOKEN),
        ("HARNESS_LOG", "trace"),
    ];
    aws.run(&variables[..3]).ok();
    assert_eq!(aws.signed(None).body()["model"], "openai.gpt-oss-120b-1:0");

    // In a path, the colon is encoded once more for the signature than for the request.
    for id in ["a.b-v1:0", "a.b-v1%3A0"] {
        aws.scratch.configure(&format!(
            "[providers.bedrock]\nbase_url = 'https://bedrock-runtime.REGION.amazonaws.com/model/{id}?b=2&a=1'"
        ));
        let outcome = aws.run(&variables).exits(0);
        assert_eq!(aws.signed(Some(TOKEN)).path, format!("/model/{id}/chat/completions?b=2&a=1"));
        [SECRET, TOKEN].iter().for_each(|secret| assert_unseen(secret, &outcome, &aws.scratch));
    }
}

#[test]
fn credentials_and_the_region_come_from_a_profile_or_from_sso() {
    let aws = Aws::new();
    aws.scratch.write(
        "../.aws/credentials",
        format!("[work]\naws_access_key_id = {ID}\naws_secret_access_key = {SECRET}\n"),
    );
    aws.scratch.write(
        "../.aws/config",
        "[profile work]\nregion = eu-west-3\n[profile sso]\nsso_start_url = https://sso.example/start\n\
         sso_region = eu-west-3\nsso_account_id = 1\nsso_role_name = r\n",
    );
    aws.run(&[("AWS_PROFILE", "work")]).ok();
    aws.signed(None);

    // The file's name is the SHA-1 of the start URL.
    let token = json!({"accessToken": "sso-token", "expiresAt": "2096-01-01T00:00:00Z"});
    aws.scratch.write(
        "../.aws/sso/cache/98df91031e87f97bfc088c045be6442dc5d70b2a.json",
        token.to_string(),
    );
    aws.scratch.configure("[providers.bedrock]\naws_profile = 'sso'\naws_region = 'eu-west-3'");
    aws.run(&[("AWS_PROFILE", "work"), ("AWS_REGION", "us-east-1")]).ok();
    aws.signed(Some(TOKEN));
}

#[test]
fn claude_is_signed_for_with_the_session_of_aws_login() {
    let aws = Aws::new();
    let session = "arn:aws:iam::012345678901:user/me";
    aws.scratch.write(
        "../.aws/config",
        format!("[default]\nlogin_session = {session}\nregion = eu-west-3"),
    );
    let credentials = json!({
        "accessKeyId": ID, "secretAccessKey": SECRET, "sessionToken": TOKEN,
        "accountId": "012345678901", "expiresAt": "2096-01-01T00:00:00Z",
    });
    let cached = json!({
        "accessToken": credentials, "tokenType": "aws_sigv4", "refreshToken": "r", "clientId": "c", "dpopKey": "k",
    });
    aws.scratch.write(&format!("../.aws/login/cache/{}.json", sha256(session)), cached.to_string());
    aws.run(&[("HARNESS_MODEL", "bedrock/eu.anthropic.claude-sonnet-5-5")]).ok();
    assert_eq!(aws.signed(Some(TOKEN)).path, "/anthropic/v1/messages");
}

#[test]
fn what_is_missing_is_named() {
    let aws = Aws::new();
    aws.run(&[]).fails("no AWS region is set").says("Set AWS_REGION");
    aws.run(&[("AWS_REGION", "eu-west-3")])
        .fails("no AWS credentials were found")
        .says("aws sso login");
    assert_eq!(aws.server.requests().len(), 0);
}
