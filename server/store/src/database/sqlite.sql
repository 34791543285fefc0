CREATE TABLE levels (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL UNIQUE,
    fork_level TEXT, fork_revision INTEGER,
    -- The journal's rows up to here belong to earlier documents.
    epoch_start INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE journal (
    level INTEGER NOT NULL, revision INTEGER NOT NULL, sequence INTEGER NOT NULL,
    revisions BLOB NOT NULL, document BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX journal_order ON journal (level, revision, sequence);

CREATE TABLE level_blobs (
    level TEXT NOT NULL, hash BLOB NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('uploaded', 'named', 'withdrawn')), since INTEGER NOT NULL,
    PRIMARY KEY (hash, level)
) STRICT, WITHOUT ROWID;

CREATE TABLE records (
    level INTEGER NOT NULL, space TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (level, space, key)
) STRICT;

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT, hash BLOB NOT NULL UNIQUE, granted TEXT NOT NULL,
    created INTEGER NOT NULL
) STRICT;
