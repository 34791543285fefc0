//! Tokens. Only their hashes are kept, so a copy of the data opens nothing.

use std::path::Path;

use setdress_model::Author;
use setdress_protocol::api::{AuditAction, AuditEntry, Grant, Invitation, Role, Time, TokenInfo};

use crate::{
    Error, Result, Store, audit,
    database::{Row, Sql, signed, to_json},
    files, webhooks,
};

/// The file in the data folder that the owner's first token is written to.
pub const OWNER_TOKEN_FILE: &str = "owner.token";

/// The file in the data folder whose content shows that a caller has access to the server's machine.
pub const INSTALL_KEY_FILE: &str = "install.key";

const COLUMNS: &str = "SELECT id, granted, created FROM tokens";

/// 256 random bits. They cannot be guessed, so a fast hash is enough to store them by.
pub fn new_token() -> String {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).expect("the system has a source of randomness");
    format!("sd_{}", blake3::Hash::from(secret))
}

pub(crate) fn hash(token: &str) -> Vec<u8> {
    blake3::hash(token.as_bytes()).as_bytes().to_vec()
}

fn info(row: Row) -> Result<TokenInfo> {
    Ok(TokenInfo { id: row.count(0)?, grant: row.json(1, "a token")?, created: Time(row.count(2)?) })
}

pub(crate) fn all(sql: Sql) -> Result<Vec<TokenInfo>> {
    sql.all(&format!("{COLUMNS} ORDER BY id"), &[], info)
}

fn insert(sql: Sql, token: String, grant: &Grant) -> Result<Invitation> {
    let insert = "INSERT INTO tokens (hash, granted, created) VALUES (?1, ?2, ?3) RETURNING id";
    let id = sql.count(insert, &[&hash(&token), &to_json(grant), &signed(Time::now().0)])?;
    Ok(Invitation { id, token })
}

fn set_grant(sql: Sql, id: u64, grant: &Grant) -> Result<()> {
    sql.execute("UPDATE tokens SET granted = ?2 WHERE id = ?1", &[&signed(id), &to_json(grant)]).map(drop)
}

/// Changes the list of levels of each token that has one. Says whether any was changed.
pub(crate) fn change_limits(sql: Sql, change: impl Fn(&mut Vec<String>)) -> Result<bool> {
    let mut is_changed = false;
    for TokenInfo { id, grant, .. } in all(sql)? {
        let mut changed = grant.clone();
        changed.levels.iter_mut().for_each(&change);
        if changed != grant {
            set_grant(sql, id, &changed)?;
            is_changed = true;
        }
    }
    Ok(is_changed)
}

/// The token of this id, which is to be an owner's no more. Another must be left that lasts at least as long.
fn leaving_owners(sql: Sql, id: u64) -> Result<Option<TokenInfo>> {
    let tokens = all(sql)?;
    let Some(token) = tokens.iter().find(|token| token.id == id) else { return Ok(None) };
    let end = |token: &TokenInfo| token.grant.expires.map_or(u64::MAX, |time| time.0);
    let follows =
        |other: &TokenInfo| other.id != id && other.grant.manages_server() && end(other) >= end(token);
    if token.grant.manages_server() && !tokens.iter().any(follows) {
        return Err(Error::LastOwner);
    }
    Ok(Some(token.clone()))
}

impl Store {
    pub fn add_token(&self, grant: &Grant, by: &Author) -> Result<Invitation> {
        let text = format!("invited {} as {}", grant.name, grant.describe());
        self.database.write(|it| {
            audit::add(it, &AuditEntry::new(by, AuditAction::Invite, &grant.name, text))?;
            insert(it, new_token(), grant)
        })
    }

    /// Gives the token as it is now, if there is one.
    pub fn set_role(&self, id: u64, role: Role, by: &Author) -> Result<Option<TokenInfo>> {
        self.database.write(|it| {
            let Some(mut token) = all(it)?.into_iter().find(|token| token.id == id) else { return Ok(None) };
            if token.grant.role != role {
                leaving_owners(it, id)?;
                let (name, old) = (token.grant.name.clone(), std::mem::replace(&mut token.grant.role, role));
                set_grant(it, id, &token.grant)?;
                let text = format!("changed {name} from {old} to {role} (token {id})");
                audit::add(it, &AuditEntry::new(by, AuditAction::ChangeRole, &name, text))?;
                webhooks::stop_ownerless(it)?;
            }
            Ok(Some(token))
        })
    }

    /// Opens a branch to the tokens that are limited to `level`. Says whether any had yet to open it.
    pub fn share_branch(&self, level: &str, branch: &str, by: &Author) -> Result<bool> {
        self.database.write(|it| {
            let is_changed = change_limits(it, |levels| {
                if levels.iter().any(|name| name == level) && levels.iter().all(|name| name != branch) {
                    levels.push(branch.to_owned());
                }
            })?;
            if is_changed {
                let text = format!("opened the branch {branch} to those who are limited to {level}");
                audit::add(it, &AuditEntry::new(by, AuditAction::ShareBranch, branch, text))?;
            }
            Ok(is_changed)
        })
    }

    /// Makes an owner's token and writes it to its file, if there is no owner or, as after a restore, no
    /// such file. Says whether it did.
    pub fn ensure_owner(&self) -> Result<bool> {
        let has_owner = self.tokens()?.iter().any(|token| token.grant.manages_server());
        if has_owner && self.folder.join(OWNER_TOKEN_FILE).exists() {
            return Ok(false);
        }
        // The file comes first: a crash between the two must not leave an owner whose token nobody has.
        let token = new_token();
        files::write(&self.folder, Path::new(OWNER_TOKEN_FILE), format!("{token}\n").as_bytes())?;
        self.database.write(|it| insert(it, token, &Grant::new("owner", Role::Owner))).map(|_| true)
    }

    /// The content of [`INSTALL_KEY_FILE`], which is made if it is missing.
    pub fn install_key(&self) -> Result<String> {
        let path = self.folder.join(INSTALL_KEY_FILE);
        let stored = files::unless_missing(std::fs::read_to_string(&path)).map_err(files::at(&path))?;
        // An empty one is what a caller with no key shows.
        if let Some(key) = stored.as_deref().map(str::trim).filter(|key| !key.is_empty()) {
            return Ok(key.to_owned());
        }
        let key = new_token();
        // With a full disk the levels must still be served.
        if let Err(error) =
            files::write(&self.folder, Path::new(INSTALL_KEY_FILE), format!("{key}\n").as_bytes())
        {
            tracing::warn!(%error, "no plugin can be installed until the server starts again");
        }
        Ok(key)
    }

    /// A running server's own token is a worker's, and has the id 0.
    pub fn find_token(&self, token: &str) -> Result<Option<TokenInfo>> {
        self.database.read(|it| {
            let stored = it.one(&format!("{COLUMNS} WHERE hash = ?1"), &[&hash(token)], info)?;
            if stored.is_some() || self.database.postgres().is_none() {
                return Ok(stored);
            }
            let worker = TokenInfo { id: 0, grant: Grant::new("worker", Role::Worker), created: Time::now() };
            Ok(it.exists("SELECT FROM servers WHERE token = ?1", &[&hash(token)])?.then_some(worker))
        })
    }

    pub fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.database.read(all)
    }

    /// Says whether there was such a token.
    pub fn remove_token(&self, id: u64, by: &Author) -> Result<bool> {
        self.database.write(|it| {
            let Some(TokenInfo { grant, .. }) = leaving_owners(it, id)? else { return Ok(false) };
            let text = format!("revoked token {id} of {}, {}", grant.name, grant.describe());
            audit::add(it, &AuditEntry::new(by, AuditAction::Revoke, &grant.name, text))?;
            it.execute("DELETE FROM tokens WHERE id = ?1", &[&signed(id)])?;
            webhooks::stop_ownerless(it).map(|()| true)
        })
    }
}
