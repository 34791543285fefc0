//! Tokens and logins.

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use setdress_sdk::{
    Client,
    api::{Code, Edge, Grant, Role, Time, TokenInfo, check_name},
};

use super::Context;
use crate::{
    connection::{Logins, link},
    output::{local_time, message},
};

/// Make a token for someone, and the link that opens the browser with it
#[derive(clap::Args)]
pub struct Invite {
    /// The account's name, as history will show it
    name: String,
    /// viewer, reviewer, editor, owner or worker
    #[arg(long, default_value = "editor")]
    role: Role,
    /// Open only this level; give it once for each
    #[arg(long = "level", value_name = "LEVEL")]
    levels: Vec<String>,
    /// The same for a level or a branch that has yet to be made
    #[arg(long = "new-level", value_name = "LEVEL")]
    new_levels: Vec<String>,
    /// When it ends: a length such as "30 days" or "12h", or a time
    #[arg(long, value_name = "WHEN", value_parser = expiry)]
    expires: Option<Time>,
}

fn expiry(text: &str) -> Result<Time, String> {
    let now = jiff::ZonedDateTime::now();
    let time = Time::parse(text, Edge::End, &now).unwrap_or_else(|| {
        let later = text.parse::<jiff::Span>().ok().and_then(|span| now.checked_add(span).ok());
        later
            .map(|later| later.timestamp().into())
            .ok_or_else(|| "give a length such as \"30 days\", or a date".to_owned())
    })?;
    Some(time).filter(|time| *time > Time::now()).ok_or_else(|| "that is in the past".to_owned())
}

impl Invite {
    pub async fn run(self, context: &Context) -> Result<()> {
        let client = context.connection.client()?;
        for name in &self.levels {
            check_name("level", name)?;
            if let Err(error) = client.level(name).info(None).await {
                ensure!(
                    error.code() != Some(Code::NotFound),
                    "{error}; --new-level opens one that has yet to be made"
                );
                return Err(error.into());
            }
        }
        let levels = [self.levels, self.new_levels].concat();
        let only = if let [level] = &levels[..] { Some(level.clone()) } else { None };
        let levels = Some(levels).filter(|levels| !levels.is_empty());
        let grant = Grant { levels, expires: self.expires, ..Grant::new(&self.name, self.role) };
        let invitation = client.invite(&grant).await?;
        let (token, link) = (&invitation.token, link(client.url(), &invitation.token, only.as_deref()));
        let result = json!({ "id": invitation.id, "name": grant.name, "role": grant.role, "token": token, "link": link });
        context.output.print(&result, |_| [format!("token  {token}"), format!("link   {link}")])
    }
}

/// List the tokens, or revoke one
#[derive(clap::Args)]
pub struct Tokens {
    /// Revoke the token with this number, or all of this account's, and close their sockets
    #[arg(long, value_name = "NUMBER|NAME")]
    revoke: Option<String>,
}

impl Tokens {
    pub async fn run(self, context: &Context) -> Result<()> {
        let client = context.connection.client()?;
        let mut tokens = client.tokens().await?;
        if let Some(which) = &self.revoke {
            let by_number = tokens.iter().any(|token| token.id.to_string() == *which);
            tokens.retain(|token| {
                if by_number { token.id.to_string() == *which } else { *token.grant.name == **which }
            });
            ensure!(!tokens.is_empty(), "there is no token {which:?}");
            for token in &tokens {
                client.revoke(token.id).await?;
            }
            message("Revoked:");
        }
        let row = |TokenInfo { id, grant, .. }: &TokenInfo| {
            let levels =
                grant.levels.as_ref().map_or_else(|| "all levels".to_owned(), |levels| levels.join(", "));
            let expires =
                grant.expires.map_or_else(String::new, |time| format!("until {}", local_time(time)));
            [id.to_string(), grant.name.to_string(), grant.role.to_string(), levels, expires]
        };
        context.output.print_table(&tokens, row, "No tokens.")
    }
}

/// Save a server and a token for later commands
#[derive(clap::Args)]
pub struct Login {
    /// An invite link, or a server's URL. Without a token in it or in --token, one is read from standard input
    link: Option<String>,
}

impl Login {
    pub async fn run(self, context: &Context) -> Result<()> {
        let connection = &context.connection;
        let (server, fragment) = self.link.as_deref().map_or((None, ""), |link| {
            link.split_once('#').map_or((Some(link), ""), |(server, fragment)| (Some(server), fragment))
        });
        let url = server.map_or_else(|| connection.url(), crate::connection::normalised)?;
        let linked = url::form_urlencoded::parse(fragment.as_bytes()).find(|(key, _)| key == "token");
        let token = match linked.map(|(_, token)| token.into_owned()).or_else(|| connection.token.clone()) {
            Some(token) => token,
            None => {
                message(format_args!("Token for {url}:"));
                std::io::stdin().lines().next().context("no token was given")??
            }
        };
        let client = Client::new(&url, &token)?;
        let grant = client.me().await?;
        let mut logins = Logins::load()?;
        logins.tokens.insert(url.clone(), client.token().to_owned());
        logins.current = Some(url.clone());
        logins.save()?;
        context
            .output
            .print(&grant, |grant| [format!("Logged in to {url} as {} ({}).", grant.name, grant.role)])
    }
}

/// Forget the saved token for the server
#[derive(clap::Args)]
pub struct Logout {}

impl Logout {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (url, mut logins) = (context.connection.url()?, Logins::load()?);
        logins.tokens.remove(&url).with_context(|| format!("there is no saved login for {url}"))?;
        logins.current.take_if(|current| *current == url);
        logins.save()?;
        context.output.print(&json!({ "server": url }), |_| [format!("Logged out of {url}.")])
    }
}
