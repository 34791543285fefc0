//! Tokens and logins.

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use setdress_sdk::{
    Client,
    api::{AuditEntry, AuditQuery, Code, Edge, Grant, Role, Time, TokenInfo, TokensQuery, check_name},
};

use super::Context;
use crate::{
    connection::{Logins, link},
    output::{local_time, message, table},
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
    /// List only the newest, up to this many
    #[arg(long, value_name = "COUNT", conflicts_with = "revoke")]
    limit: Option<usize>,
    /// List only those that are older than the token with this number
    #[arg(long, value_name = "NUMBER", conflicts_with = "revoke")]
    before: Option<u64>,
}

impl Tokens {
    pub async fn run(self, context: &Context) -> Result<()> {
        let client = context.connection.client()?;
        let query = TokensQuery { search: None, before: self.before, limit: self.limit };
        let mut tokens = client.tokens_page(&query).await?;
        if let Some(which) = &self.revoke {
            tokens = chosen(tokens, which)?;
            for token in &tokens {
                client.revoke(token.id).await?;
            }
            message("Revoked:");
        }
        context.output.print_table(&tokens, token_row, "No tokens.")
    }
}

/// The token of this number, or else all of this account's.
fn chosen(mut tokens: Vec<TokenInfo>, which: &str) -> Result<Vec<TokenInfo>> {
    let by_number = tokens.iter().any(|token| token.id.to_string() == which);
    tokens
        .retain(|token| if by_number { token.id.to_string() == which } else { *token.grant.name == *which });
    ensure!(!tokens.is_empty(), "there is no token {which:?}");
    Ok(tokens)
}

fn token_row(TokenInfo { id, grant, .. }: &TokenInfo) -> [String; 5] {
    let levels = match grant.levels.as_deref() {
        None => "all levels".to_owned(),
        Some([]) => "no level".to_owned(),
        Some(levels) => levels.join(", "),
    };
    let expires = grant.expires.map_or_else(String::new, |time| format!("until {}", local_time(time)));
    [id.to_string(), grant.name.to_string(), grant.role.to_string(), levels, expires]
}

/// Give an account, or one token, another role, on its open connections too
#[derive(clap::Args)]
pub struct SetRole {
    #[arg(value_name = "NAME|NUMBER")]
    account: String,
    /// viewer, reviewer, editor, owner or worker
    role: Role,
}

impl SetRole {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (client, mut changed) = (context.connection.client()?, Vec::new());
        for token in chosen(client.tokens().await?, &self.account)? {
            changed.push(client.set_role(token.id, self.role).await?);
        }
        context.output.print_table(&changed, token_row, "")
    }
}

/// Show who invited, changed roles and revoked, and who renamed, archived, deleted and purged
#[derive(clap::Args)]
pub struct Audit {
    /// Only entries before the one of this number
    #[arg(long, value_name = "NUMBER")]
    before: Option<u64>,
    /// How many entries, up to 500
    #[arg(long, short = 'n', default_value_t = 50)]
    limit: usize,
}

impl Audit {
    pub async fn run(self, context: &Context) -> Result<()> {
        let query = AuditQuery { before: self.before, limit: Some(self.limit) };
        let page = context.connection.client()?.audit(&query).await?;
        let row =
            |it: &AuditEntry| [it.id.to_string(), local_time(it.time), format!("{} {}", it.by, it.text)];
        context.output.print(&page, |page| {
            let more = page.next.map(|next| format!("There is more: give --before {next}."));
            table(page.entries.iter().map(row), "Nothing yet.").into_iter().chain(more)
        })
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
        context.output.print_line(&grant, format!("Logged in to {url} as {} ({}).", grant.name, grant.role))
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
        context.output.print_line(&json!({ "server": url }), format!("Logged out of {url}."))
    }
}
