//! The server's HTTP API, under the token of this run.

use anyhow::{Context, Result, bail};
use serde_json::Value;
use ureq::{Agent, Body, http::Response};

pub struct Server {
    agent: Agent,
    level_url: String,
    authorization: String,
}

impl Server {
    pub fn new(level: &str) -> Result<Self> {
        let variable = |name| std::env::var(name).with_context(|| format!("the server sets {name}"));
        let escaped: String = level.bytes().map(|byte| format!("%{byte:02X}")).collect();
        Ok(Self {
            agent: Agent::config_builder().http_status_as_error(false).build().into(),
            level_url: format!("{}/api/levels/{escaped}", variable("SETDRESS_URL")?),
            authorization: format!("Bearer {}", variable("SETDRESS_TOKEN")?),
        })
    }

    pub fn get(&self, path: &str) -> Result<Vec<u8>> {
        let request = self.agent.get(format!("{}/{path}", self.level_url));
        body(request.header("Authorization", &self.authorization).call()?)
    }

    pub fn post(&self, path: &str, json: &Value) -> Result<Vec<u8>> {
        let request = self.agent.post(format!("{}/{path}", self.level_url));
        body(request.header("Authorization", &self.authorization).send(json.to_string())?)
    }
}

fn body(mut response: Response<Body>) -> Result<Vec<u8>> {
    let bytes = response.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
    if !response.status().is_success() {
        bail!("{}", serde_json::from_slice::<Value>(&bytes)?["error"]);
    }
    Ok(bytes)
}
