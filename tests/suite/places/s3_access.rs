//! The ways to address a bucket and to get keys for it. Every metadata service here is a mock on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::{restores, with_notes};
use crate::support::Machine;
use crate::support::proxy::Proxy;
use crate::support::servers::{Place, setting};

const FAR_OFF: &str = "2999-01-01T00:00:00Z";
const LONG_AGO: &str = "2001-01-01T00:00:00+00:00";

/// MinIO's temporary keys, with the token under the name that the giver has for it.
fn keys(token_field: &str, expires: &str) -> String {
    let [id, secret, token] = ["ID", "SECRET", "TOKEN"].map(|field| setting(&format!("S3_APPENDER_{field}")));
    let keys = serde_json::json!({
        "Version": 1, "AccessKeyId": id, "SecretAccessKey": secret, token_field: token, "Expiration": expires
    });
    keys.to_string()
}

/// Starts a service, and returns its URL and the requests so far. `answer` sees a request's head in lower case.
fn mock(answer: fn(&str) -> Option<String>) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let noted = requests.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
            let (status, body) = answer(&head).map_or((401, String::new()), |body| (200, body));
            noted.lock().unwrap().push(head);
            let _ = write!(
                client,
                "HTTP/1.1 {status} X\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
                body.len()
            );
        }
    });
    (url, requests)
}

fn instance_service(head: &str) -> Option<String> {
    const ROLES: &str = "get /latest/meta-data/iam/security-credentials/";
    if head.starts_with("put /latest/api/token ") && head.contains("x-aws-ec2-metadata-token-ttl-seconds") {
        return Some("ticket".to_owned());
    }
    match head.strip_prefix(ROLES).filter(|_| head.contains("x-aws-ec2-metadata-token: ticket"))? {
        rest if rest.starts_with(' ') => Some("backup\n".to_owned()),
        rest => rest.starts_with("backup ").then(|| keys("Token", FAR_OFF)),
    }
}

/// A machine that knows where MinIO is, and has no keys but what `profile` leads to.
fn with_profile(profile: &str) -> Machine {
    let place = Place::s3();
    let mut machine = with_notes("laptop");
    machine.set("SNAPKEEP_STORE", &place.address).set("AWS_ENDPOINT_URL", format!("http://{}", place.server));
    machine.write(".aws/config", format!("[default]\n{profile}\n"));
    machine
}

fn backs_up(machine: &Machine) {
    machine.ok("init");
    machine.ok("create notes");
    restores(machine, "notes", machine);
}

#[test]
#[ignore = "needs the servers"]
fn a_credential_process_is_run_once_and_again_when_its_keys_expire() {
    let machine = with_profile("credential_process = sh -c 'echo >> runs; cat \"my keys\"'");
    machine.write("my keys", keys("SessionToken", FAR_OFF));
    backs_up(&machine);
    machine.write("runs", "");
    machine.ok("verify");
    assert_eq!(machine.read("runs").len(), 1);
    machine.write("my keys", keys("SessionToken", LONG_AGO));
    machine.ok("verify");
    assert!(machine.read("runs").len() > 2);

    machine.write("my keys", "hunter2");
    assert!(!machine.run("list").exits(1).tells("credential_process did not give JSON").stderr.contains("hunter2"));
    machine.write(".aws/config", "[default]\ncredential_process = /nowhere/program");
    assert_eq!(machine.run("list --json").exits(1).json()["error"]["kind"], "key");
}

#[test]
#[ignore = "needs the servers"]
fn an_instances_role_is_used_only_when_the_profile_asks_for_it() {
    let (url, requests) = mock(instance_service);
    let mut machine = with_profile("");
    machine.set("AWS_EC2_METADATA_SERVICE_ENDPOINT", &url).set("AWS_CONTAINER_CREDENTIALS_FULL_URI", &url);
    machine.run("init").exits(1).tells("no S3 credentials");
    assert!(requests.lock().unwrap().is_empty());
    machine.write(".aws/config", "[default]\ncredential_source = Ec2InstanceMetadata");
    backs_up(&machine);
}

#[test]
#[ignore = "needs the servers"]
fn a_containers_role_is_asked_for_with_its_token() {
    let (url, _) = mock(|head| head.contains("authorization: pod-token").then(|| keys("Token", FAR_OFF)));
    let mut machine = with_profile("credential_source = EcsContainer");
    machine.set("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{url}/v1/credentials"));
    machine.run("init").exits(1).tells("credential service answered 401");
    machine.write("token", "pod-token\n");
    machine.set("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token");
    backs_up(&machine);
}

#[test]
#[ignore = "needs the servers"]
fn a_profile_can_ask_for_the_bucket_in_the_host() {
    let place = Place::s3();
    // The name is never looked up, since each request goes to the proxy.
    let proxy = Proxy::http(place.server);
    let mut machine = with_profile("s3 =\n  addressing_style = virtual");
    machine.reach(&place);
    machine.set("AWS_ENDPOINT_URL", "http://s3.test").set("HTTP_PROXY", format!("http://{}", proxy.address));
    backs_up(&machine);
    let requests = proxy.traffic().requests;
    assert!(requests.iter().all(|request| request.target.starts_with("http://stores.s3.test/")), "{requests:?}");
}
