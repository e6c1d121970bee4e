-- +goose Up

-- What the nodes that have these flags were last started with, for those that have none.
create table settings (
    singleton      boolean primary key default true check (singleton),
    bucket         text not null default '',
    registry_allow text[] not null default '{}'
);
insert into settings default values;

-- An object's bytes are in the bucket. They are written before its row, and deleted after it.
create table objects (
    digest      text primary key,
    -- Each upload has a key of its own, so deleting an old copy can never hit a new one.
    key         text not null unique,
    size        bigint not null,
    -- Set once nothing is found to refer to it.
    orphaned_at timestamptz,
    -- A reader found its bytes missing or changed, so the next writer uploads them again.
    damaged     boolean not null default false
);

-- The keys that are being written, which are no orphans.
create table uploads (
    key        text primary key,
    started_at timestamptz not null default now()
);

-- With an object, a blob has no chunks and an artifact has empty data.
alter table blobs add column object text references objects;
alter table artifacts add column object text references objects;
create index blobs_by_object on blobs (object) where object is not null;
create index artifacts_by_object on artifacts (object) where object is not null;

-- What one worker has made, and others need not make again: layers, set-ups and hosts' images.
create table shared_files (
    key     text primary key,
    object  text not null references objects,
    used_at timestamptz not null default now()
);
create index shared_files_by_object on shared_files (object);
create index shared_files_by_use on shared_files (used_at);

-- A snapshot in the bucket has the store 'bucket', and a manifest of its objects.
alter table snapshots
    add column manifest jsonb,
    -- Says that kiln took it, to move its sandbox to another worker. Its tenant does not see it.
    add column handover boolean not null default false;
create index snapshots_of_handovers on snapshots (id) where handover;

create table snapshot_objects (
    snapshot_id uuid not null references snapshots on delete cascade,
    object      text not null references objects,
    primary key (snapshot_id, object)
);
create index snapshot_objects_by_object on snapshot_objects (object);
