//! The real agents, with a mock model and no network but loopback. `.ci/agents` installs them.

use super::{Machine, Run};

pub const MODEL: &str = "http://127.0.0.1:8642";
pub const PI: &str = "pi --provider local --model mock";

/// Puts them on the machine's `PATH`, and keeps them from looking for updates.
pub fn install(machine: &mut Machine) {
    let path = std::env::var("SNAPKEEP_TEST_AGENTS").expect("run this through .ci/agents");
    let own = machine.path("bin");
    machine.set("PATH", format!("{}:{path}:/usr/local/bin:/usr/bin:/bin:/usr/sbin", own.display()));
    machine.set("npm_config_offline", "true").set("PI_OFFLINE", "1");
    for feature in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"] {
        machine.set(&format!("OPENCODE_DISABLE_{feature}"), "1");
    }
}

/// Runs a shell script in `app`, beside the mock model. What the model is sent goes to `requests` in the home.
pub fn in_namespace(machine: &Machine, script: &str) -> Run {
    let mut command = machine.program("unshare");
    command.args([
        "--net",
        "--map-root-user",
        "sh",
        "-ec",
        "ip link set lo up; exec node \"$0\" timeout 600 sh -ec \"$1\"",
    ]);
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/model.ts")).arg(script);
    command.env("MODEL_LOG", machine.path("requests")).current_dir(machine.path("app"));
    Run::of(script, command.output().unwrap()).exits(0)
}

pub fn configure_pi(machine: &Machine) {
    let provider = format!(
        r#"{{"baseUrl": "{MODEL}/v1", "api": "openai-completions", "apiKey": "none", "models": [{{"id": "mock"}}]}}"#
    );
    machine.write(".pi/agent/models.json", format!(r#"{{"providers": {{"local": {provider}}}}}"#));
}

pub fn configure_codex(machine: &Machine) {
    let config = format!(
        "model = 'mock'\nmodel_provider = 'local'\nfeatures = {{ plugins = false, apps = false }}\n\
         model_providers.local = {{ name = 'local', base_url = '{MODEL}/v1', wire_api = 'responses' }}"
    );
    machine.write(".codex/config.toml", config);
}

pub fn configure_opencode(machine: &Machine) {
    let provider = format!(
        r#"{{"npm": "@ai-sdk/openai-compatible", "options": {{"baseURL": "{MODEL}/v1"}}, "models": {{"mock": {{}}}}}}"#
    );
    machine.write(
        ".config/opencode/opencode.json",
        format!(r#"{{"model": "local/mock", "provider": {{"local": {provider}}}}}"#),
    );
}
