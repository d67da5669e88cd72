-- Made from tables/ by: python -m crawler.models.upgrade
CREATE TABLE attempts (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    site_id INTEGER NOT NULL,
    "key" BLOB NOT NULL,
    run INTEGER NOT NULL,
    at DOUBLE NOT NULL,
    status SMALLINT,
    reason TEXT NOT NULL,
    detail TEXT
);
CREATE INDEX attempts_url ON attempts (site_id, "key");
CREATE TABLE batches (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    crawl_id INTEGER NOT NULL,
    run_id INTEGER NOT NULL,
    job TEXT NOT NULL,
    segment TEXT,
    entries BLOB NOT NULL,
    size INTEGER NOT NULL,
    losses INTEGER DEFAULT 0 NOT NULL,
    due DOUBLE DEFAULT 0 NOT NULL,
    lease_id BIGINT
);
CREATE INDEX batches_to_parse ON batches (id) WHERE job != 'render';
CREATE INDEX batches_to_render ON batches (id) WHERE job = 'render';
CREATE TABLE calls (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    crawl_id INTEGER NOT NULL,
    uid TEXT NOT NULL,
    summary TEXT NOT NULL,
    first BIGINT NOT NULL,
    last BIGINT NOT NULL,
    attempts INTEGER DEFAULT 0 NOT NULL,
    due DOUBLE,
    fault TEXT
);
CREATE INDEX calls_crawl ON calls (crawl_id);
CREATE INDEX calls_due ON calls (due) WHERE due IS NOT NULL;
CREATE TABLE chunk_checkpoints (
    crawl_id INTEGER NOT NULL,
    size INTEGER NOT NULL,
    position BIGINT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (crawl_id, size, position)
)
 WITHOUT ROWID;
CREATE TABLE chunk_entries (
    crawl_id INTEGER NOT NULL,
    size INTEGER NOT NULL,
    site_id INTEGER NOT NULL,
    "key" BLOB NOT NULL,
    id BLOB NOT NULL,
    hash BLOB,
    number BIGINT NOT NULL,
    PRIMARY KEY (site_id, "key", size, id)
)
 WITHOUT ROWID;
CREATE INDEX chunk_entries_order ON chunk_entries (crawl_id, size, number);
CREATE TABLE chunk_ledgers (
    crawl_id INTEGER NOT NULL,
    size INTEGER NOT NULL,
    uid TEXT NOT NULL,
    mark TEXT DEFAULT '' NOT NULL,
    position BIGINT DEFAULT 0 NOT NULL,
    epoch BIGINT DEFAULT 0 NOT NULL,
    last BIGINT DEFAULT 0 NOT NULL,
    PRIMARY KEY (crawl_id, size)
)
 WITHOUT ROWID;
CREATE TABLE chunk_pages (
    crawl_id INTEGER NOT NULL,
    size INTEGER NOT NULL,
    site_id INTEGER NOT NULL,
    "key" BLOB NOT NULL,
    url TEXT NOT NULL,
    fingerprint BLOB,
    rank BLOB NOT NULL,
    page_fingerprint BLOB,
    is_catch_all BOOLEAN NOT NULL,
    template TEXT,
    is_stale BOOLEAN DEFAULT true NOT NULL,
    PRIMARY KEY (site_id, "key", size)
)
 WITHOUT ROWID;
CREATE INDEX chunk_pages_copies ON chunk_pages (fingerprint, crawl_id, size, rank);
CREATE INDEX chunk_pages_stale ON chunk_pages (crawl_id, size, site_id, "key") WHERE is_stale;
CREATE TABLE consumer_parts (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    crawl_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    token TEXT NOT NULL,
    "plan" BLOB NOT NULL,
    size INTEGER NOT NULL,
    is_awaited BOOLEAN NOT NULL,
    is_finished BOOLEAN DEFAULT false NOT NULL,
    lease_id BIGINT,
    result BLOB
);
CREATE INDEX consumer_parts_order ON consumer_parts (crawl_id, name, id);
CREATE UNIQUE INDEX consumer_parts_token ON consumer_parts (token);
CREATE INDEX consumer_parts_unfinished ON consumer_parts (id) WHERE NOT is_finished;
CREATE TABLE consumers (
    crawl_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    generation TEXT NOT NULL,
    logged BIGINT DEFAULT 0 NOT NULL,
    position BIGINT DEFAULT 0 NOT NULL,
    pages BIGINT DEFAULT 0 NOT NULL,
    due DOUBLE DEFAULT 0 NOT NULL,
    failures INTEGER DEFAULT 0 NOT NULL,
    fault TEXT,
    lease_id BIGINT,
    PRIMARY KEY (crawl_id, name)
)
 WITHOUT ROWID;
CREATE INDEX consumers_behind ON consumers (due) WHERE logged > position;
CREATE TABLE continuations (
    task_id TEXT NOT NULL,
    crawl_name TEXT NOT NULL,
    run_id INTEGER,
    step TEXT NOT NULL,
    options TEXT NOT NULL,
    chord_id TEXT,
    chord_index INTEGER,
    chord_size INTEGER,
    closes_chord BOOLEAN DEFAULT false NOT NULL,
    status TEXT,
    failure TEXT,
    settled_at DOUBLE,
    due DOUBLE,
    PRIMARY KEY (task_id)
);
CREATE INDEX continuations_chord ON continuations (chord_id);
CREATE INDEX continuations_due ON continuations (due);
CREATE TABLE cookies (
    crawl_id INTEGER NOT NULL,
    jar TEXT NOT NULL,
    "key" BLOB NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (crawl_id, jar, "key")
)
 WITHOUT ROWID;
CREATE TABLE crawler_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
CREATE TABLE crawls (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    uid TEXT NOT NULL,
    options TEXT NOT NULL,
    ca_pem TEXT,
    started_at DOUBLE NOT NULL,
    signed_in BOOLEAN DEFAULT false NOT NULL,
    next_at DOUBLE,
    internal BOOLEAN DEFAULT false NOT NULL,
    seeds_published BOOLEAN DEFAULT false NOT NULL,
    declared_public BOOLEAN DEFAULT false NOT NULL,
    closings INTEGER DEFAULT 0 NOT NULL,
    start_fault TEXT,
    is_standing BOOLEAN DEFAULT false NOT NULL
);
CREATE UNIQUE INDEX crawls_name ON crawls (name);
CREATE INDEX crawls_scheduled ON crawls (next_at) WHERE next_at IS NOT NULL;
CREATE TABLE doubts (
    crawl_id INTEGER NOT NULL,
    site_id INTEGER NOT NULL,
    "key" BLOB NOT NULL,
    PRIMARY KEY (crawl_id, site_id, "key")
)
 WITHOUT ROWID;
CREATE TABLE edits (
    crawl_id INTEGER NOT NULL,
    site_id INTEGER NOT NULL,
    "key" BLOB NOT NULL,
    version INTEGER NOT NULL,
    step SMALLINT DEFAULT 0 NOT NULL,
    is_probed BOOLEAN DEFAULT false NOT NULL,
    at DOUBLE NOT NULL,
    calm_period DOUBLE,
    page BLOB NOT NULL,
    PRIMARY KEY (crawl_id, site_id, "key", version)
);
CREATE TABLE events (
    crawl_id INTEGER NOT NULL,
    number BIGINT NOT NULL,
    run INTEGER NOT NULL,
    at DOUBLE NOT NULL,
    entries BLOB NOT NULL,
    PRIMARY KEY (crawl_id, number)
);
CREATE TABLE facts (
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (name)
)
 WITHOUT ROWID;
CREATE TABLE hosts (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    lease_id BIGINT,
    last_start DOUBLE DEFAULT 0 NOT NULL,
    not_before DOUBLE DEFAULT 0 NOT NULL,
    gap DOUBLE DEFAULT 0 NOT NULL,
    waiting TEXT,
    strain BLOB
);
CREATE INDEX hosts_leased ON hosts (lease_id) WHERE lease_id IS NOT NULL;
CREATE UNIQUE INDEX hosts_name ON hosts (name);
CREATE TABLE leases (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL,
    stage TEXT NOT NULL,
    expires_at DOUBLE NOT NULL
);
CREATE TABLE originals (
    run_id INTEGER NOT NULL,
    fingerprint BLOB NOT NULL,
    url TEXT NOT NULL,
    PRIMARY KEY (run_id, fingerprint)
)
 WITHOUT ROWID;
CREATE TABLE pace (
    name TEXT NOT NULL,
    last_at DOUBLE NOT NULL,
    PRIMARY KEY (name)
)
 WITHOUT ROWID;
CREATE TABLE pages (
    site_id INTEGER NOT NULL,
    "key" BLOB NOT NULL,
    version INTEGER NOT NULL,
    run INTEGER NOT NULL,
    until INTEGER,
    status SMALLINT NOT NULL,
    changed_at DOUBLE NOT NULL,
    fetched_at DOUBLE NOT NULL,
    checked_at DOUBLE NOT NULL,
    period DOUBLE,
    elapsed DOUBLE NOT NULL,
    content_type TEXT,
    size BIGINT,
    redirect_to TEXT,
    fingerprint BLOB,
    title TEXT,
    meta BLOB NOT NULL,
    segment TEXT NOT NULL,
    start BIGINT NOT NULL,
    length BIGINT NOT NULL,
    content BLOB,
    revision BLOB,
    PRIMARY KEY (site_id, "key", version)
);
CREATE TABLE patterns (
    run_id INTEGER NOT NULL,
    pattern TEXT NOT NULL,
    score DOUBLE NOT NULL,
    parked BOOLEAN DEFAULT false NOT NULL,
    has_skips BOOLEAN DEFAULT false NOT NULL,
    PRIMARY KEY (run_id, pattern)
)
 WITHOUT ROWID;
CREATE INDEX patterns_named ON patterns (run_id) WHERE (parked OR has_skips);
CREATE INDEX patterns_parked ON patterns (run_id) WHERE parked;
CREATE TABLE removals (
    crawl_id INTEGER NOT NULL,
    site_id INTEGER NOT NULL,
    "key" BLOB NOT NULL,
    reason TEXT NOT NULL,
    held BOOLEAN DEFAULT false NOT NULL,
    PRIMARY KEY (crawl_id, site_id, "key")
)
 WITHOUT ROWID;
CREATE TABLE roots (
    crawl_id INTEGER NOT NULL,
    "key" BLOB NOT NULL,
    rank SMALLINT NOT NULL,
    seed BLOB NOT NULL,
    target BLOB NOT NULL,
    PRIMARY KEY (crawl_id, "key", rank, seed)
)
 WITHOUT ROWID;
CREATE TABLE runs (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    crawl_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    latest BOOLEAN NOT NULL,
    state TEXT NOT NULL,
    note TEXT,
    is_local BOOLEAN NOT NULL,
    epoch TEXT NOT NULL,
    revision INTEGER DEFAULT 0 NOT NULL,
    level INTEGER DEFAULT 0 NOT NULL,
    global_rate DOUBLE DEFAULT 0 NOT NULL,
    global_burst INTEGER DEFAULT 1 NOT NULL,
    max_pages INTEGER,
    max_time DOUBLE,
    max_bytes BIGINT,
    started_at DOUBLE NOT NULL,
    touched_at DOUBLE NOT NULL,
    active DOUBLE DEFAULT 0 NOT NULL,
    ended_at DOUBLE,
    widened_at DOUBLE,
    queued BIGINT DEFAULT 0 NOT NULL,
    fetching BIGINT DEFAULT 0 NOT NULL,
    fetched BIGINT DEFAULT 0 NOT NULL,
    done BIGINT DEFAULT 0 NOT NULL,
    failed BIGINT DEFAULT 0 NOT NULL,
    skipped BIGINT DEFAULT 0 NOT NULL,
    chores BIGINT DEFAULT 0 NOT NULL,
    bytes BIGINT DEFAULT 0 NOT NULL,
    stored BIGINT DEFAULT 0 NOT NULL,
    not_due BIGINT DEFAULT 0 NOT NULL,
    added BIGINT DEFAULT 0 NOT NULL,
    changed BIGINT DEFAULT 0 NOT NULL,
    removed BIGINT DEFAULT 0 NOT NULL,
    has_cookies BOOLEAN DEFAULT false NOT NULL,
    single BOOLEAN DEFAULT false NOT NULL,
    endless BOOLEAN DEFAULT false NOT NULL,
    horizon DOUBLE,
    swept BOOLEAN DEFAULT false NOT NULL,
    whole BOOLEAN DEFAULT false NOT NULL,
    refresh_at DOUBLE,
    refreshed BIGINT DEFAULT 0 NOT NULL,
    webhook_cursor BIGINT,
    rechecked BOOLEAN DEFAULT false NOT NULL,
    unsettled BOOLEAN DEFAULT false NOT NULL,
    reading INTEGER DEFAULT 1 NOT NULL,
    announce_at DOUBLE,
    owes_targets BOOLEAN DEFAULT false NOT NULL
);
CREATE UNIQUE INDEX runs_number ON runs (crawl_id, number);
CREATE INDEX runs_running ON runs (crawl_id) WHERE state = 'running';
CREATE TABLE samples (
    run_id INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    active DOUBLE NOT NULL,
    finished BIGINT NOT NULL,
    queued BIGINT NOT NULL,
    PRIMARY KEY (run_id, slot)
)
 WITHOUT ROWID;
CREATE TABLE seeds (
    crawl_id INTEGER NOT NULL,
    "key" BLOB NOT NULL,
    url TEXT NOT NULL,
    loaded INTEGER DEFAULT 0 NOT NULL,
    columns TEXT,
    repeats TEXT,
    single BOOLEAN DEFAULT false NOT NULL,
    dropped BOOLEAN DEFAULT false NOT NULL,
    pending SMALLINT DEFAULT 0 NOT NULL,
    PRIMARY KEY (crawl_id, "key")
)
 WITHOUT ROWID;
CREATE INDEX seeds_pending ON seeds (crawl_id, "key") WHERE pending != 0;
CREATE TABLE shares (
    target TEXT NOT NULL,
    holder TEXT NOT NULL,
    least_interval DOUBLE NOT NULL,
    most_slots INTEGER NOT NULL,
    wanted_rate DOUBLE NOT NULL,
    wanted_slots INTEGER NOT NULL,
    rate DOUBLE NOT NULL,
    slots INTEGER NOT NULL,
    last_start DOUBLE NOT NULL,
    queued_at DOUBLE NOT NULL,
    granted_at DOUBLE NOT NULL,
    expires_at DOUBLE NOT NULL,
    PRIMARY KEY (target, holder)
)
 WITHOUT ROWID;
CREATE INDEX shares_holder ON shares (holder);
CREATE TABLE sites (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    crawl_id INTEGER NOT NULL,
    origin TEXT NOT NULL,
    host_id INTEGER NOT NULL,
    due DOUBLE,
    seeded SMALLINT DEFAULT 0 NOT NULL,
    moved_from TEXT,
    address_grant TEXT,
    spent INTEGER DEFAULT 0 NOT NULL,
    robots BLOB,
    robots_asked_at DOUBLE,
    robots_read_at DOUBLE,
    catch_all BLOB,
    health BLOB,
    blocked TEXT,
    renders INTEGER DEFAULT 0 NOT NULL,
    helped INTEGER DEFAULT 0 NOT NULL,
    seeds INTEGER DEFAULT 0 NOT NULL,
    good_seeds INTEGER DEFAULT 0 NOT NULL,
    walls INTEGER DEFAULT 0 NOT NULL,
    seed_page BLOB,
    compared BOOLEAN DEFAULT false NOT NULL,
    twin_of TEXT
);
CREATE INDEX sites_blocked ON sites (crawl_id, seeded) WHERE blocked IS NOT NULL;
CREATE INDEX sites_due ON sites (crawl_id, due) WHERE due IS NOT NULL;
CREATE INDEX sites_host ON sites (host_id);
CREATE INDEX sites_moved ON sites (crawl_id) WHERE moved_from IS NOT NULL;
CREATE UNIQUE INDEX sites_origin ON sites (crawl_id, origin);
CREATE TABLE tallies (
    run_id INTEGER NOT NULL,
    label TEXT NOT NULL,
    count BIGINT NOT NULL,
    example TEXT,
    PRIMARY KEY (run_id, label)
)
 WITHOUT ROWID;
CREATE TABLE trials (
    run_id INTEGER NOT NULL,
    template BLOB NOT NULL,
    tried INTEGER NOT NULL,
    helped INTEGER NOT NULL,
    matched INTEGER NOT NULL,
    most_links INTEGER NOT NULL,
    PRIMARY KEY (run_id, template)
)
 WITHOUT ROWID;
CREATE TABLE urls (
    due DOUBLE NOT NULL,
    lease_id BIGINT,
    site_id INTEGER NOT NULL,
    run INTEGER NOT NULL,
    depth INTEGER,
    parent_site INTEGER,
    kind SMALLINT NOT NULL,
    state SMALLINT NOT NULL,
    status SMALLINT,
    staleness SMALLINT NOT NULL,
    attempts SMALLINT NOT NULL,
    spared SMALLINT,
    losses SMALLINT,
    "key" BLOB NOT NULL,
    parent_key BLOB,
    url TEXT NOT NULL,
    reason TEXT,
    via BLOB,
    seed BLOB,
    priority SMALLINT,
    PRIMARY KEY (site_id, "key")
)
 WITHOUT ROWID;
CREATE INDEX urls_leased ON urls (lease_id) WHERE state = 1;
CREATE INDEX urls_pages ON urls (site_id, due) WHERE state = 0 AND kind != 1 AND priority IS NULL;
CREATE INDEX urls_prioritised ON urls (site_id, priority, due) WHERE state = 0 AND kind != 1 AND priority IS NOT NULL;
CREATE INDEX urls_robots ON urls (site_id, due) WHERE state = 0 AND kind = 1;
CREATE INDEX urls_sitemaps ON urls (site_id) WHERE kind = 2;
CREATE INDEX urls_urgent ON urls (site_id, due) WHERE state = 0 AND kind != 1 AND due <= 1;
CREATE TABLE watches (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    target TEXT NOT NULL,
    site_id INTEGER NOT NULL,
    seconds DOUBLE NOT NULL,
    next_at DOUBLE NOT NULL,
    polled_at DOUBLE,
    changed_at DOUBLE,
    polls BIGINT DEFAULT 0 NOT NULL,
    changes BIGINT DEFAULT 0 NOT NULL,
    failures BIGINT DEFAULT 0 NOT NULL,
    note TEXT,
    fingerprint BLOB,
    etag TEXT,
    last_modified TEXT,
    digest BLOB,
    content BLOB,
    outline BLOB,
    reading BLOB
);
CREATE UNIQUE INDEX watches_name ON watches (name);
CREATE TABLE workers (
    name TEXT NOT NULL,
    queues TEXT NOT NULL,
    seen_at DOUBLE NOT NULL,
    PRIMARY KEY (name)
)
 WITHOUT ROWID;
CREATE VIEW crawler_backlog AS
        SELECT 'fetch' AS queue, (SELECT count(*) FROM hosts WHERE lease_id IS NOT NULL)
            + count(DISTINCT host_id) AS backlog
        FROM (
            SELECT host_id FROM runs JOIN sites ON sites.crawl_id = runs.crawl_id JOIN hosts ON hosts.id = host_id
            WHERE state = 'running' AND NOT is_local AND fetched < 3000 AND lease_id IS NULL
                AND (max_pages IS NULL OR fetching + fetched + done + failed - not_due < max_pages)
                AND due IS NOT NULL AND due <= (julianday('now') - 2440587.5) * 86400 AND not_before <= (julianday('now') - 2440587.5) * 86400
            LIMIT 20000
        ) ready
        UNION ALL
        SELECT 'parse', coalesce(sum(CASE WHEN size > 0 THEN size ELSE 1 END), 0) + (
            SELECT count(*) FROM consumers JOIN runs ON runs.crawl_id = consumers.crawl_id
            WHERE logged > position AND latest AND NOT is_local) + (
            SELECT coalesce(sum(size), 0) FROM consumer_parts JOIN runs ON runs.crawl_id = consumer_parts.crawl_id
            WHERE NOT is_finished AND latest AND NOT is_local)
        FROM batches JOIN runs ON runs.id = run_id WHERE job != 'render' AND NOT is_local
        UNION ALL
        SELECT 'render', count(*) FROM batches JOIN runs ON runs.id = run_id
        WHERE job = 'render' AND NOT is_local AND state != 'paused';
INSERT INTO crawler_version VALUES ('0002');
