//! Installing plugins, and using them on a level.

use reqwest::Method;

use super::Remote;
use crate::{
    Client, Result,
    api::{
        self, ActionAnswer, ActionRequest, Answer, Changes, CheckReport, ExcerptRequest, Offer, Package,
        Plugin,
    },
};

impl Client {
    /// For owners: every installed plugin.
    pub async fn plugins(&self) -> Result<Vec<Plugin>> {
        self.json(self.request(Method::GET, ["plugins"])).await
    }

    /// Fails if [`Self::install_plugin`] would refuse any plugin with this key.
    pub async fn check_install_key(&self, key: &str) -> Result<()> {
        self.json(self.request(Method::GET, ["plugin-access"]).header(api::INSTALL_KEY, key.trim())).await
    }

    /// For owners: installs a plugin for these levels or, with none, for all.
    ///
    /// `key` is the content of `install.key` in the server's data folder. A server that was started with
    /// `--remote-plugin-installs` takes an empty one.
    pub async fn install_plugin(&self, package: &Package, levels: &[String], key: &str) -> Result<Plugin> {
        levels.iter().try_for_each(|level| api::check_name("level", level))?;
        let query = [("levels", (!levels.is_empty()).then(|| levels.join(",")))];
        let request = self.request(Method::POST, ["plugins"]).header(api::INSTALL_KEY, key.trim());
        self.json(request.query(&query).body(api::to_msgpack(package))).await
    }

    /// For owners: removes a plugin, and ends its runs.
    pub async fn remove_plugin(&self, name: &str) -> Result<()> {
        api::check_name("plugin", name)?;
        self.json(self.request(Method::DELETE, ["plugins", name])).await
    }
}

impl Remote {
    /// What plugins offer on this level.
    pub async fn plugins(&self) -> Result<Vec<Offer>> {
        self.get(&["plugins"], &()).await
    }

    /// Runs a plugin's action, as one revision and one undo step of this account's.
    pub async fn act(&self, plugin: &str, action: &str, request: &ActionRequest) -> Result<ActionAnswer> {
        api::check_name("plugin", plugin).and_then(|()| api::check_name("plugin's action", action))?;
        self.post(&["plugins", plugin, "actions", action], request).await
    }

    /// Copies a plugin's component types into the level, or brings its copies up to date.
    pub async fn declare_components(&self, plugin: &str) -> Result<Answer> {
        api::check_name("plugin", plugin)?;
        self.post(&["plugins", plugin, "components"], &()).await
    }

    /// Runs the checks that a cook must pass.
    pub async fn checks(&self, at: Option<&str>) -> Result<CheckReport> {
        self.get(&["checks"], &[("at", at)]).await
    }

    /// Some objects, resolved, with the nodes above them and the assets that they use.
    pub async fn excerpt(&self, at: Option<&str>, request: &ExcerptRequest) -> Result<Changes> {
        self.client.json(self.request(Method::POST, &["excerpt"]).query(&[("at", at)]).json(request)).await
    }
}
