-- +goose Up

alter table queue
    -- The host's disk that the job may fill.
    add column disk_bytes bigint not null default 0,
    -- These two are for held sandboxes. The phase is 'open' or 'paused', and null until the sandbox has opened.
    add column phase text,
    add column expires_at timestamptz;

-- Marks a running step that its worker must stop.
alter table steps add column cancelled boolean not null default false;

create index jobs_sandboxes on jobs (tenant_id, id) where kind = 'sandbox';
