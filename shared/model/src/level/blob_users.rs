//! Says what uses a blob, since its hash tells nobody which file to import again.

use super::Level;
use crate::{BlobHash, Id, Kind, field};

/// How many users a message names.
const NAMED_USERS: usize = 3;

impl Level {
    /// The live objects that name a blob, in words such as `the texture "Brick"`.
    pub fn blob_users(&self, hash: BlobHash) -> Option<String> {
        let users =
            self.live().into_iter().filter(|(_, object)| object.blobs().into_iter().any(|it| it == hash));
        let users: Vec<Id> = users.map(|(id, _)| id).collect();
        let names: Vec<_> = users.iter().take(NAMED_USERS).map(|id| self.blob_user(*id, hash)).collect();
        match users.len() - names.len() {
            0 => (!names.is_empty()).then(|| names.join(", ")),
            more => Some(format!("{} and {more} more", names.join(", "))),
        }
    }

    /// One object that names a blob, or once did. Textures often have no name, so what uses one is given too.
    pub fn blob_user(&self, id: Id, hash: BlobHash) -> String {
        if id == Id::LEVEL {
            let imports = self.own_fields(id).entries(&field::IMPORTS);
            let record = imports.iter().find(|(_, record)| record.as_blob() == Some(hash));
            return record.map_or("the level's own fields".to_owned(), |(file, _)| {
                format!("the record of importing {file:?}")
            });
        }
        let label = |id: Id| {
            let kind = self.kind(id).map_or("object", Kind::name);
            match self.name(id) {
                "" => format!("the {kind} {id}"),
                name => format!("the {kind} {name:?}"),
            }
        };
        match self.users(id).min().filter(|_| self.name(id).is_empty()) {
            Some(user) => format!("{} of {}", label(id), label(user)),
            None => label(id),
        }
    }
}
