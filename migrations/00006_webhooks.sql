-- +goose Up

-- Where to report the end. They ride on the rows that ending a job writes anyway,
-- so a job without a webhook costs no look-up.
alter table queue add column webhook_url text, add column webhook_type text;
alter table batches add column webhook_url text;

-- A version 7 UUID, which sorts by time.
create function time_ordered_id() returns uuid
language sql volatile
return encode(set_bit(set_bit(overlay(uuid_send(gen_random_uuid())
    placing substring(int8send((extract(epoch from clock_timestamp()) * 1000)::bigint) from 3) from 1 for 6), 52, 1), 53, 1), 'hex')::uuid;

-- The outbox: one row for each event, which stays as its history.
create table deliveries (
    id         uuid primary key default time_ordered_id(),
    -- 0 is the operator.
    tenant_id  integer not null,
    type       text not null,
    url        text not null,
    job_id     uuid,
    batch_id   uuid,
    -- Null where the data is read from the job or the batch.
    data       json,
    created_at timestamptz not null default now(),
    -- Senders share themselves out over receivers. The upper bits stand for the tenant and
    -- the URL's origin, and the lowest six for its path, so one origin has at most 64.
    receiver   bigint not null generated always as (
        (hashtextextended(lower(substring(url from '^[^/]*//[^/?#]*')), tenant_id) & ~63::bigint)
        | (hashtext(substring(url from '^[^?#]*')) & 63)) stored,

    state      text not null default 'pending' check (state in ('pending', 'delivered', 'failed')),
    -- When the next try is due, or the lease of the one under way ends.
    next_at    timestamptz default now() check ((next_at is not null) = (state = 'pending')),
    -- Grows with every try, every answer and every redelivery. A write must name the current value.
    fence      integer not null default 0,
    tries      integer not null default 0,
    -- These two start again with a redelivery.
    wanted_at  timestamptz not null default now(),
    failures   integer not null default 0,
    history    jsonb not null default '[]'
) with (autovacuum_vacuum_scale_factor = 0.02);
create index deliveries_pending on deliveries (receiver, next_at) where next_at is not null;
create index deliveries_settled on deliveries (wanted_at) where next_at is null;
create index deliveries_by_tenant on deliveries (tenant_id, id);
create index deliveries_by_job on deliveries (job_id) where job_id is not null;
create index deliveries_by_batch on deliveries (batch_id, id) where batch_id is not null;

-- Secrets that were rotated out, and sign beside the tenant's own for a while.
create table retired_webhook_secrets (
    tenant_id  integer not null references tenants,
    secret     bytea not null,
    expires_at timestamptz not null,
    primary key (tenant_id, secret)
);

-- The private ranges that the sender last started may dial, for workers, which admit jobs too.
create table webhook_policy (
    singleton boolean primary key default true check (singleton),
    allowed   cidr[] not null
);
insert into webhook_policy (allowed) values ('{}');

-- The fleet's counters are the sums over these rows, by key. Writers only append, so
-- they never wait for each other, and the rows are folded into one every few seconds.
create table tallies (counts jsonb not null) with (
    vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000
);

-- What alerts count: a job's timeouts, kills or egress denials.
create table incidents (
    time      timestamptz not null default now(),
    job_id    uuid not null,
    tenant_id integer not null,
    count     integer not null,
    cause     text not null
);
create index incidents_by_time on incidents (time);

-- When each alert was last raised, so that any number of nodes raise it once.
create table alerts (
    tenant_id integer not null,
    cause     text not null,
    raised_at timestamptz not null,
    primary key (tenant_id, cause)
);

-- For searching. The second finds the rare kinds without reading the five that every job has.
create index audit_by_time on audit (coalesce(tenant_id, 0), time, id);
create index audit_notable on audit (coalesce(tenant_id, 0), time, id)
    where kind not in ('submitted', 'claimed', 'sandbox', 'command', 'finished');
