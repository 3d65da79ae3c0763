-- Version 1. Times are milliseconds since the Unix epoch.

CREATE TABLE meta (key TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

-- Every route that has stored something, and the bytes that count against its quota.
CREATE TABLE routes (name TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    route TEXT NOT NULL,
    state INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    session INTEGER,            -- the one that it was pushed to
    notice INTEGER,             -- the summary that stood in for its push
    chat INTEGER,               -- the id of its chat's first event; NULL if one-way
    room INTEGER,               -- NULL if no other event can share its chat
    topic BLOB,
    size INTEGER NOT NULL,
    length INTEGER,             -- the characters of the whole content, if it was cut
    fuel INTEGER,
    fuel_limit INTEGER,
    reason TEXT,
    meta TEXT NOT NULL,
    content ANY NOT NULL        -- text, or an LZ4 block of at most 32,000 bytes of it
) STRICT;
CREATE INDEX events_by_state ON events (state, route);
CREATE INDEX events_by_topic ON events (topic) WHERE topic IS NOT NULL AND state = 0;
CREATE INDEX events_by_chat ON events (chat, state) WHERE room IS NOT NULL;

-- The rest of a cut event's content, in such blocks, so that reading a page costs the same anywhere.
CREATE TABLE parts (
    event INTEGER NOT NULL, start INTEGER NOT NULL, text BLOB NOT NULL, PRIMARY KEY (event, start)
) STRICT;

CREATE TABLE requests (event INTEGER PRIMARY KEY, head TEXT NOT NULL, body BLOB NOT NULL) STRICT;

-- Replay keys, dedupe keys and repeat counts. The newest stand in fresh_keys, where the last row of a key counts.
-- A key is 128 bits, in two columns. Two that share the first half are not mistaken; the older is forgotten.
CREATE TABLE fresh_keys (
    id INTEGER PRIMARY KEY, key INTEGER NOT NULL, rest INTEGER NOT NULL, expires INTEGER NOT NULL, seen INTEGER NOT NULL
) STRICT;
CREATE TABLE keys (key INTEGER PRIMARY KEY, rest INTEGER NOT NULL, expires INTEGER NOT NULL, seen INTEGER NOT NULL) STRICT;

CREATE TABLE chats (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,
    route TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    target TEXT,                -- NULL if replies are read over HTTP
    typing INTEGER NOT NULL
) STRICT;

-- The session that a conversation stays with.
CREATE TABLE rooms (room INTEGER PRIMARY KEY, session INTEGER NOT NULL) STRICT;

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started_at INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    project TEXT NOT NULL,
    filter TEXT NOT NULL,
    launch TEXT,
    listening INTEGER NOT NULL,
    taking INTEGER NOT NULL
) STRICT;

CREATE TABLE notices (id INTEGER PRIMARY KEY AUTOINCREMENT, created_at INTEGER NOT NULL, scope TEXT NOT NULL) STRICT;

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    route TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    chat INTEGER,
    approval INTEGER,
    target TEXT,
    action TEXT NOT NULL,
    text TEXT NOT NULL,
    message_id TEXT,            -- the message to edit or react to
    state TEXT NOT NULL,
    posted TEXT NOT NULL DEFAULT '[]',  -- the platform's id of each piece sent so far
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at INTEGER NOT NULL DEFAULT 0,
    reason TEXT
) STRICT;
CREATE INDEX outbox_open ON outbox (route) WHERE state IN ('queued', 'sending');
CREATE INDEX outbox_by_chat ON outbox (chat) WHERE chat IS NOT NULL;
CREATE INDEX outbox_by_approval ON outbox (approval) WHERE approval IS NOT NULL;

CREATE TABLE approvals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    request_id TEXT NOT NULL,
    session INTEGER NOT NULL,
    asked_at INTEGER NOT NULL,
    project TEXT NOT NULL,
    tool TEXT NOT NULL,
    description TEXT NOT NULL,
    preview TEXT NOT NULL,
    state TEXT NOT NULL,
    route TEXT,                 -- set once the prompt is in the outbox
    decided_at INTEGER,
    decided_by TEXT,
    relayed INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX approvals_by_request ON approvals (request_id);
CREATE INDEX approvals_pending ON approvals (id) WHERE state = 'pending';
CREATE INDEX approvals_to_relay ON approvals (session) WHERE state IN ('allow', 'deny') AND relayed = 0;

CREATE TABLE refused_verdicts (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    request_id TEXT NOT NULL,
    route TEXT NOT NULL,
    sender TEXT,
    behavior TEXT NOT NULL,
    reason TEXT NOT NULL
) STRICT;
CREATE INDEX refused_by_route ON refused_verdicts (route, at);

CREATE TABLE senders (
    route TEXT NOT NULL, id TEXT NOT NULL, added_at INTEGER NOT NULL, PRIMARY KEY (route, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE pairings (
    code TEXT PRIMARY KEY,
    route TEXT NOT NULL,
    sender TEXT NOT NULL,
    target TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    answers INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- What the operator asks of the running gateway.
CREATE TABLE commands (
    id INTEGER PRIMARY KEY AUTOINCREMENT, created_at INTEGER NOT NULL, kind TEXT NOT NULL, answer TEXT
) STRICT;
