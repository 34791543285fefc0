-- What format 2 adds to the tables of format 1, for both engines. The code spells out INTEGER, SERIAL and STRICT.

ALTER TABLE levels ADD state TEXT NOT NULL DEFAULT 'active' CHECK (state IN ('active', 'archived', 'deleted'));
ALTER TABLE levels ADD protected INTEGER NOT NULL DEFAULT 0;
-- The entry of the audit log that last changed it. What was opened before that can write nothing more.
ALTER TABLE levels ADD generation INTEGER NOT NULL DEFAULT 0;

CREATE TABLE former_names (
    name TEXT NOT NULL, level INTEGER NOT NULL, generation INTEGER NOT NULL,
    PRIMARY KEY (name, level)
) STRICT;

CREATE TABLE audit (id SERIAL, value TEXT NOT NULL) STRICT;

CREATE TABLE activity (id SERIAL, value TEXT NOT NULL) STRICT;

CREATE TABLE inbox (
    id SERIAL, account TEXT NOT NULL, level INTEGER NOT NULL, subject TEXT, unread INTEGER NOT NULL,
    value TEXT NOT NULL
) STRICT;
CREATE INDEX inbox_of_account ON inbox (account, id);
CREATE INDEX inbox_unread ON inbox (account, unread, level);
CREATE INDEX inbox_of_level ON inbox (level, subject);

CREATE TABLE webhooks (id SERIAL, secret TEXT NOT NULL, value TEXT NOT NULL) STRICT;

CREATE TABLE deliveries (
    id SERIAL, webhook INTEGER NOT NULL, due INTEGER, body TEXT NOT NULL, value TEXT NOT NULL
) STRICT;
CREATE INDEX deliveries_of_webhook ON deliveries (webhook, id);
CREATE INDEX deliveries_due ON deliveries (due, webhook);
