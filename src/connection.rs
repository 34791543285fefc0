//! Which server to talk to, and with which token.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use setdress_model::shown_path;
use setdress_sdk::{Client, Remote, api::check_name};
use setdress_store::{INSTALL_KEY_FILE, OWNER_TOKEN_FILE};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7700";
/// Where a server leaves its URL in its data folder, for commands on the same machine.
pub const URL_FILE: &str = "server.url";

#[derive(clap::Args)]
pub struct Connection {
    /// The server [default: the saved login's, or else this machine's]
    #[arg(long, global = true, env = "SETDRESS_URL", value_name = "URL")]
    pub server: Option<String>,
    /// The token [default: the saved login's, or else the owner's if the server is this machine's]
    #[arg(long, global = true, env = "SETDRESS_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// The server's data folder [default: setdress, in the user's data folder]
    #[arg(long, global = true, env = "SETDRESS_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
}

/// Saved tokens, each for the one server that it may be sent to.
#[derive(Default, Serialize, Deserialize)]
pub struct Logins {
    pub current: Option<String>,
    pub tokens: BTreeMap<String, String>,
}

fn read_if_present(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other
            .map(|text| Some(text.trim().to_owned()))
            .with_context(|| format!("cannot read {}", shown_path(path))),
    }
}

impl Logins {
    fn path() -> Result<PathBuf> {
        let folder = dirs::config_dir().context("there is no home folder to keep a login in")?;
        Ok(folder.join("setdress/logins.json"))
    }

    pub fn load() -> Result<Self> {
        let Ok(path) = Self::path() else { return Ok(Self::default()) };
        let Some(text) = read_if_present(&path)? else { return Ok(Self::default()) };
        serde_json::from_str(&text)
            .with_context(|| format!("{} is damaged; delete it and log in again", shown_path(path)))
    }

    pub fn save(&self) -> Result<()> {
        let path = Self::path()?;
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        crate::files::write_private(&path, &serde_json::to_vec_pretty(self)?)
    }
}

/// One spelling for each server.
pub fn normalised(url: &str) -> Result<String> {
    Ok(Client::new(url, "-")?.url().replacen("://localhost:", "://127.0.0.1:", 1))
}

impl Connection {
    pub fn data_folder(&self) -> Result<PathBuf> {
        let default = || Some(dirs::data_local_dir()?.join("setdress"));
        self.data.clone().or_else(default).context("there is no home folder to keep data in; give --data")
    }

    /// A file of this machine's server.
    fn local(&self, name: &str) -> Result<Option<String>> {
        self.data_folder().map_or(Ok(None), |folder| read_if_present(&folder.join(name)))
    }

    pub fn url(&self) -> Result<String> {
        if let Some(url) = self.server.as_ref().filter(|url| !url.is_empty()) {
            return normalised(url);
        }
        // Naming a data folder is asking for its server.
        if self.data.is_none()
            && let Some(url) = Logins::load()?.current
        {
            return normalised(&url);
        }
        normalised(self.local(URL_FILE)?.as_deref().unwrap_or(DEFAULT_ADDRESS))
    }

    pub fn client(&self) -> Result<Client> {
        let url = self.url()?;
        if let Some(token) = self.token.as_ref().filter(|token| !token.is_empty()) {
            return Ok(Client::new(&url, token)?);
        }
        if let Some(token) = Logins::load()?.tokens.get(&url) {
            return Ok(Client::new(&url, token)?);
        }
        if let Some(local) = self.local(URL_FILE)?
            && normalised(&local)? == url
            && let Some(token) = self.local(OWNER_TOKEN_FILE)?
        {
            return Ok(Client::new(&url, &token)?);
        }
        bail!(
            "no token for {url}: give --token or run `setdress login`, or start a server here with `setdress serve`"
        )
    }

    /// What shows that this is the server's own machine, if it is.
    pub fn install_key(&self) -> Result<Option<String>> {
        let local = self.local(URL_FILE)?.map(|url| normalised(&url)).transpose()?;
        // The key goes to no other server, unless its folder is named.
        if self.data.is_some() || local == Some(self.url()?) {
            self.local(INSTALL_KEY_FILE)
        } else {
            Ok(None)
        }
    }

    pub fn level(&self, name: &str) -> Result<Remote> {
        check_name("level", name)?;
        Ok(self.client()?.level(name))
    }
}

/// The link that opens the browser client. The token is in the fragment, which reaches no server's log.
pub fn link(server: &str, token: &str, level: Option<&str>) -> String {
    let mut fragment = url::form_urlencoded::Serializer::new(String::new());
    fragment.append_pair("token", token).extend_pairs(level.map(|level| ("level", level)));
    format!("{server}/#{}", fragment.finish())
}
