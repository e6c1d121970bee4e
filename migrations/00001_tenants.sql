-- +goose Up

create table tenants (
    id          integer generated always as identity primary key,
    name        text not null unique,
    isolation   text not null,
    max_limits  jsonb not null default '{}',
    -- Zero means no cap.
    max_queued  integer not null default 0 check (max_queued >= 0),
    max_running integer not null default 0 check (max_running >= 0),
    allow_redis boolean not null default false,
    created_at  timestamptz not null default now(),
    -- Signs its webhooks. A random UUID holds 122 bits from a strong source.
    webhook_secret bytea not null default uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
);

insert into tenants (name, isolation, allow_redis) values ('default', 'gvisor', true);

create table api_keys (
    id         text primary key,
    tenant_id  integer not null references tenants,
    name       text not null,
    hash       bytea not null unique,
    scopes     text[] not null,
    created_at timestamptz not null default now(),
    revoked_at timestamptz
);

-- Totals outlive the results that they count. Each connection adds to a shard
-- of its own, so that a tenant's commits do not queue on one row.
create table usage (
    tenant_id integer not null,
    day       date not null,
    shard     smallint not null,
    jobs      bigint not null,
    wall_ms   bigint not null,
    cpu_ms    bigint not null,
    primary key (tenant_id, day, shard)
) with (fillfactor = 50);

create table blobs (
    tenant_id integer not null,
    digest    text not null,
    id        bigint generated always as identity unique,
    size      bigint not null,
    used_at   timestamptz not null default now(),
    primary key (tenant_id, digest)
);
create index blobs_by_use on blobs (used_at);

create table blob_chunks (
    blob_id  bigint not null references blobs (id) on delete cascade,
    position integer not null,
    data     bytea not null,
    primary key (blob_id, position)
);
