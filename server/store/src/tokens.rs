//! Tokens. Only their hashes are kept, so a copy of the data opens nothing.

use std::path::Path;

use setdress_protocol::api::{Grant, Invitation, Role, Time, TokenInfo};

use crate::{
    Result, Store,
    database::{Row, signed, to_json},
    files,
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

impl Store {
    pub fn add_token(&self, grant: &Grant) -> Result<Invitation> {
        self.insert_token(new_token(), grant)
    }

    fn insert_token(&self, token: String, grant: &Grant) -> Result<Invitation> {
        let insert = "INSERT INTO tokens (hash, granted, created) VALUES (?1, ?2, ?3) RETURNING id";
        let now = signed(Time::now().0);
        let id = self.database.write(|it| it.count(insert, &[&hash(&token), &to_json(grant), &now]))?;
        Ok(Invitation { id, token })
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
        self.insert_token(token, &Grant::new("owner", Role::Owner)).map(|_| true)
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
        self.database.read(|it| it.all(&format!("{COLUMNS} ORDER BY id"), &[], info))
    }

    /// Says whether there was such a token.
    pub fn remove_token(&self, id: u64) -> Result<bool> {
        self.database.write(|it| Ok(it.execute("DELETE FROM tokens WHERE id = ?1", &[&signed(id)])? > 0))
    }
}
