-- +goose Up

-- A snapshot exists if it has a row here that has not expired. Its bytes are on a worker's
-- disk. They are written before the row, and removed after it.
create table snapshots (
    -- Also the id of the step that took it.
    id         uuid primary key,
    tenant_id  integer not null,
    sandbox_id uuid not null,
    name       bytea not null,
    -- Identifies the directory that has its bytes.
    store      text not null,
    bytes      bigint not null,
    processes  boolean not null,
    backend    text not null,
    image      text not null,
    -- The JSON of the job fields that a job from it inherits.
    inherited  bytea not null,
    -- The encrypted secrets that may linger in it, which are masked in the output of jobs from it.
    secrets    jsonb not null,
    created_at timestamptz not null default now(),
    expires_at timestamptz not null
);
create index snapshots_by_tenant on snapshots (tenant_id, id);
create index snapshots_by_expiry on snapshots (expires_at);

-- Names this database's part of a snapshot directory, so that its workers never sweep away another database's snapshots.
create table snapshot_namespace (
    singleton boolean primary key default true check (singleton),
    name      uuid not null default gen_random_uuid()
);
insert into snapshot_namespace default values;

-- Zero means the default.
alter table tenants
    add column max_snapshots   integer not null default 0 check (max_snapshots >= 0),
    add column max_snapshot_mb integer not null default 0 check (max_snapshot_mb >= 0);
