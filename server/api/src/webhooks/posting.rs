//! One signed request, as the Standard Webhooks specification has it.

use std::{net::IpAddr, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Url,
    dns::{Name, Resolve, Resolving},
    header::CONTENT_TYPE,
    redirect::Policy,
};
use ring::{
    hmac,
    rand::{SecureRandom, SystemRandom},
};
use setdress_model::Id;
use setdress_protocol::api::{Code, Problem, Time, problem};
use setdress_store::{Store, tls};

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_URL_BYTES: usize = 2048;
const SECRET_PREFIX: &str = "whsec_";
const LINK_LOCAL: &str = "a webhook may not have a link-local address";

pub(crate) fn new_secret() -> String {
    let mut key = [0; 32];
    SystemRandom::new().fill(&mut key).expect("the system has a source of randomness");
    format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(key))
}

fn signature(secret: &str, id: &str, seconds: u64, body: &str) -> String {
    let key = BASE64_STANDARD.decode(secret.trim_start_matches(SECRET_PREFIX)).expect("a secret is Base64");
    let tag =
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), format!("{id}.{seconds}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}

/// That is where a cloud's machines get their credentials. A studio's own network is where most receivers are.
fn is_link_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

pub(crate) fn check_url(text: &str) -> Result<Url, Problem> {
    if text.len() > MAX_URL_BYTES {
        return Err(problem!(TooLarge, "a webhook's URL may have at most {MAX_URL_BYTES} bytes"));
    }
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url =
        url.ok_or_else(|| problem!(Invalid, "a webhook needs a URL that starts with https:// or http://"))?;
    let address = url.host_str().and_then(|host| host.trim_matches(['[', ']']).parse().ok());
    if address.is_some_and(is_link_local) { Err(Code::Invalid.because(LINK_LOCAL)) } else { Ok(url) }
}

/// The system's, but a name cannot lead where an address may not.
struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            let allowed: Vec<_> = addresses.into_iter().filter(|it| !is_link_local(it.ip())).collect();
            if allowed.is_empty() { Err(LINK_LOCAL.into()) } else { Ok(Box::new(allowed.into_iter()) as _) }
        })
    }
}

/// The other end of a webhook.
pub(crate) struct Receiver {
    url: String,
    secret: String,
    client: reqwest::Client,
}

impl Receiver {
    /// It blocks.
    pub fn of(store: &Store, id: u64) -> Result<Self, Problem> {
        let (webhook, secret) =
            store.webhook(id)?.ok_or_else(|| problem!(NotFound, "there is no webhook {id}"))?;
        drop(tls::provider().install_default());
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("Setdress/", env!("CARGO_PKG_VERSION")))
            .dns_resolver(Resolver)
            .no_proxy()
            .redirect(Policy::none())
            .pool_max_idle_per_host(0)
            .timeout(TIMEOUT);
        if webhook.url.starts_with("http:") {
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| Code::Unavailable.because(error))?;
        Ok(Self { url: webhook.url, secret, client })
    }

    /// Says how it ended, in words. The answer's body is never read.
    pub async fn post(&self, id: Id, body: &str) -> Result<String, String> {
        let (id, seconds) = (id.to_string(), Time::now().0 / 1000);
        let request = self
            .client
            .post(&self.url)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-signature", signature(&self.secret, &id, seconds, body))
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .body(body.to_owned());
        match request.send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => Ok(status.to_string()),
            Ok(status) if status.is_redirection() => Err(format!("{status}, and redirects are not followed")),
            Ok(status) => Err(status.to_string()),
            Err(error) if error.is_timeout() => Err(format!("no answer in {} seconds", TIMEOUT.as_secs())),
            Err(error) => {
                // The URL may hold a secret of the receiver's.
                let error = error.without_url();
                let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
                Err(causes.last().unwrap_or(&error).to_string())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_the_specifications_example() {
        let (secret, id) = ("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek");
        let signed = signature(secret, id, 1_614_265_330, r#"{"test": 2432232314}"#);
        assert_eq!(signed, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }

    #[test]
    fn only_web_addresses_are_taken_and_none_that_is_link_local() {
        for url in ["ci.example/hook", "file:///hook", "http://169.254.7.7/", "http://[fe80::7]/", ""] {
            assert_eq!(check_url(url).unwrap_err().code, Code::Invalid, "{url}");
        }
        assert_eq!(check_url(" HTTPS://CI.example/hook\n").unwrap().as_str(), "https://ci.example/hook");
    }
}
