//! Tokens. Only their hashes are kept, so a copy of the data opens nothing.

use std::path::Path;

use rusqlite::{OptionalExtension, params};
use setdress_protocol::api::{Grant, Invitation, Role, Time, TokenInfo};

use crate::{
    Result, Store,
    database::{count, from_json, signed, to_json},
    files,
};

/// The file in the data folder that the owner's first token is written to.
pub const OWNER_TOKEN_FILE: &str = "owner.token";

const COLUMNS: &str = "SELECT id, granted, created FROM tokens";

/// 256 random bits. They cannot be guessed, so a fast hash is enough to store them by.
pub fn new_token() -> String {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).expect("the system has a source of randomness");
    format!("sd_{}", blake3::Hash::from(secret))
}

fn hash(token: &str) -> [u8; 32] {
    blake3::hash(token.as_bytes()).into()
}

fn info(row: &rusqlite::Row) -> rusqlite::Result<Result<TokenInfo>> {
    let (id, created) = (count(row, 0)?, Time(count(row, 2)?));
    Ok(from_json(&row.get::<_, String>(1)?, "a token").map(|grant| TokenInfo { id, grant, created }))
}

impl Store {
    pub fn add_token(&self, grant: &Grant) -> Result<Invitation> {
        self.insert_token(new_token(), grant)
    }

    fn insert_token(&self, token: String, grant: &Grant) -> Result<Invitation> {
        self.database.write(|it| {
            let insert = "INSERT INTO tokens (hash, granted, created) VALUES (?, ?, ?)";
            it.execute(insert, params![hash(&token), to_json(grant), signed(Time::now().0)])?;
            Ok(Invitation { id: it.last_insert_rowid().unsigned_abs(), token })
        })
    }

    /// Makes an owner's token and writes it to its file, if there is no owner. Says whether it did.
    pub fn ensure_owner(&self) -> Result<bool> {
        let current = |grant: &Grant| grant.expires.is_none_or(|time| time > Time::now());
        if self
            .tokens()?
            .iter()
            .any(|it| it.grant.role == Role::Owner && it.grant.levels.is_none() && current(&it.grant))
        {
            return Ok(false);
        }
        // The file comes first: a crash between the two must not leave an owner whose token nobody has.
        let token = new_token();
        files::write(&self.folder, Path::new(OWNER_TOKEN_FILE), format!("{token}\n").as_bytes())?;
        self.insert_token(token, &Grant::new("owner", Role::Owner)).map(|_| true)
    }

    pub fn find_token(&self, token: &str) -> Result<Option<TokenInfo>> {
        self.database.read(|it| {
            it.prepare_cached(&format!("{COLUMNS} WHERE hash = ?"))?
                .query_row([hash(token)], info)
                .optional()?
                .transpose()
        })
    }

    pub fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.database.read(|it| {
            it.prepare(&format!("{COLUMNS} ORDER BY id"))?.query_map([], info)?.map(|row| row?).collect()
        })
    }

    /// Says whether there was such a token.
    pub fn remove_token(&self, id: u64) -> Result<bool> {
        self.database.write(|it| Ok(it.execute("DELETE FROM tokens WHERE id = ?", [signed(id)])? > 0))
    }
}
