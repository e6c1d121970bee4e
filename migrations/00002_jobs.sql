-- +goose Up

-- What a caller wrote or a program printed is bytea, since text cannot hold NUL.
-- The tables that grow with every job have no foreign keys: each is written by
-- one statement together with the rows that it refers to.

create table batches (
    id          uuid primary key,
    tenant_id   integer not null,
    name        bytea not null,
    total       integer not null,
    done        integer not null default 0 check (done <= total),
    -- Counts of finished jobs, by "status/verdict".
    tally       jsonb not null default '{}',
    wall_ms     bigint not null default 0,
    cpu_ms      bigint not null default 0,
    -- Some of the lanes of its jobs, to find out why they wait.
    lanes       uuid[] not null,
    created_at  timestamptz not null default now(),
    finished_at timestamptz,
    -- Set while retention deletes its jobs. It is hidden from then on.
    expired     boolean not null default false
) with (fillfactor = 70);
create index batches_by_tenant on batches (tenant_id, id);
create index batches_by_finish on batches (finished_at) where finished_at is not null;

-- A job as admitted. It never changes, and has a row in either queue or results.
create table jobs (
    id         uuid primary key,
    tenant_id  integer not null,
    position   integer not null,
    batch_id   uuid,
    created_at timestamptz not null default now(),
    name       bytea not null,
    metadata   bytea,
    spec       bytea not null
);
create index jobs_by_tenant on jobs (tenant_id, id);
create unique index jobs_by_batch on jobs (batch_id, position) where batch_id is not null;

-- Unfinished jobs: waiting (no route), released to Redis (a route) or running (a worker too).
create table queue (
    job_id       uuid primary key,
    -- A hash of the tenant, batch, priority and needs. The jobs of a lane leave in order.
    lane         uuid not null,
    batch_id     uuid,
    tenant_id    integer not null,
    priority     smallint not null,
    gpus         smallint not null,
    cpus         double precision not null,
    memory_bytes bigint not null,
    isolation    text not null,
    images       text not null, -- separated by spaces

    route        text,
    released_at  timestamptz,
    worker       text check (worker is null or route is not null),
    lease_until  timestamptz,
    -- Grows whenever the job changes hands. A write must name the current value.
    fence        integer not null default 0,
    failures     smallint not null default 0,
    cancelled    boolean not null default false
) with (
    fillfactor = 80, vacuum_truncate = false, autovacuum_vacuum_cost_delay = 0,
    autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000
);
create index queue_waiting on queue (lane, job_id) where route is null;
create index queue_released on queue (route) where route is not null;
create index queue_by_tenant on queue (tenant_id);

create table results (
    job_id       uuid primary key,
    batch_id     uuid,
    -- Its place in the order in which its batch's results were committed, from 1 and without gaps.
    finish_order integer,
    attempts     integer not null,
    finished_at  timestamptz not null default now(),
    -- Roughly its bytes as JSON, to bound a page of results.
    size         bigint not null,
    status       text not null,
    verdict      text not null,
    worker       text not null,
    -- The JSON of the outcome, without the three parts that follow.
    outcome      bytea not null,
    stdout       bytea not null,
    stderr       bytea not null,
    cases        bytea -- gzipped JSON
);
create unique index results_by_batch on results (batch_id, finish_order) where batch_id is not null;
create index results_by_finish on results (finished_at) where batch_id is null;

create table artifacts (
    job_id     uuid not null,
    -- The SHA-256 of the path, which may be too long for an index.
    path_hash  bytea not null,
    created_at timestamptz not null default now(),
    data       bytea not null,
    primary key (job_id, path_hash)
);
create index artifacts_by_age on artifacts (created_at);

-- A key lasts as long as the job or batch that it made.
create table idempotency_keys (
    tenant_id    integer not null,
    key_hash     bytea not null,
    request_hash bytea not null,
    target       uuid not null unique,
    primary key (tenant_id, key_hash)
);

create table workers (
    id          text primary key,
    profile     jsonb not null,
    started_at  timestamptz not null default now(),
    lease_until timestamptz not null
) with (fillfactor = 30);

-- A release names the round that it was planned in, so two dispatchers cannot both fill one gap.
create table dispatch (
    singleton boolean primary key default true check (singleton),
    round     bigint not null
);
insert into dispatch (round) values (0);

-- For producers that read results with SQL. Columns may be added; none is changed or removed.
create view job_results as
select j.id as job_id,
       t.name as tenant,
       j.batch_id,
       j.position,
       r.finish_order,
       case when position('\x00'::bytea in j.name) = 0 then convert_from(j.name, 'UTF8') else encode(j.name, 'escape') end as name,
       convert_from(j.metadata, 'UTF8')::json as metadata,
       r.status,
       nullif(r.verdict, '') as verdict,
       r.stdout,
       r.stderr,
       convert_from(r.outcome, 'UTF8')::json as outcome,
       r.attempts,
       j.created_at,
       r.finished_at
from jobs j
join results r on r.job_id = j.id
join tenants t on t.id = j.tenant_id;
